# Each program is built twice: with its bug, and as NAME_corrected without.
foreach(name IN ITEMS ignored_broken ignored_overflow leak_on_error lost_wakeup never_drains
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
