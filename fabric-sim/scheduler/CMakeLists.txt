# It reads and writes registers, and traps the cycle counter, which arm64 does not allow.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

fabric_module(scheduler
  SOURCES debugger.cc descriptors.cc futexes.cc hand_overs.cc journal.cc kernel_calls.cc packets.cc
          preempter.cc registers.cc scheduler.cc spin.cc system_calls.cc tasks.cc terminals.cc
          timers.cc tracee.cc turn.cc virtual_time.cc world.cc
  LINKS fabric_board fabric_schedule ${CMAKE_DL_LIBS})
fabric_unit_test(scheduler SOURCES scheduler_test.cc LINKS fabric_scheduler)
fabric_fuzzer(gdb_packet SOURCES packets_fuzz.cc LINKS fabric_scheduler)

add_executable(scheduler main.cc)
target_link_libraries(scheduler PRIVATE fabric_scheduler)
set_target_properties(scheduler PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FABRIC_LIBEXEC_DIR})
install(TARGETS scheduler RUNTIME DESTINATION ${FABRIC_LIBEXEC_DIR} COMPONENT tools)

fabric_preload(locks EXPORTS exports.map SOURCES lock_hooks.cc LINKS fabric_board ${CMAKE_DL_LIBS})
target_compile_options(fabric-sim-locks PRIVATE -Wno-ignored-attributes)
