# Each program is built twice: with its bug, and as NAME_corrected without.
foreach(name IN ITEMS ignored_broken ignored_overflow leak_on_error lost_wakeup
                      unchecked_registration)
  if(name MATCHES "^ignored")
    set(helper example_session)
  else()
    set(helper example_loopback)
  endif()
  fabric_test_program(${name} SOURCES ${name}.c LINKS ${helper})
  fabric_test_program(${name}_corrected SOURCES ${name}.c LINKS ${helper})
  target_compile_definitions(${name}_corrected PRIVATE CORRECTED)
endforeach()

add_library(example_loopback STATIC loopback.c)
target_link_libraries(example_loopback PUBLIC PkgConfig::ibverbs Threads::Threads)
add_library(example_session STATIC session.c)
target_link_libraries(example_session PUBLIC dat2)

# For --check, which needs their source lines.
foreach(name IN ITEMS
    dat_early_lmr_free dat_early_parsing dat_freed_ep dat_reused_buffer dat_small_evd
    dat_unfenced_write deep_reads destroyed_qp early_deregistration early_free early_parsing
    early_peek failed_length failed_opcode flag_on_another_qp freed_target last_byte late_clearing
    never_drains relaxed_flag reused_batch reused_buffer shared_inbox small_cq srq_deserter
    stale_registration unacknowledged_event unfenced_send)
  fabric_test_program(${name} SOURCES ${name}.c LINKS example_pair)
  fabric_test_program(${name}_corrected SOURCES ${name}.c LINKS example_pair)
  target_compile_definitions(${name}_corrected PRIVATE CORRECTED)
  if(name MATCHES "^dat_")
    target_link_libraries(${name} PRIVATE example_dat_pair)
    target_link_libraries(${name}_corrected PRIVATE example_dat_pair)
  endif()
endforeach()

add_library(example_pair STATIC pair.c)
target_compile_options(example_pair PUBLIC -g -O0)
target_include_directories(example_pair PUBLIC .)
target_link_libraries(example_pair PUBLIC PkgConfig::ibverbs Threads::Threads)
add_library(example_dat_pair STATIC dat_pair.c)
target_link_libraries(example_dat_pair PUBLIC example_pair dat2)
