fabric_module(supervisor
  SOURCES causes.cc
          delegate.cc equip.cc node_faults.cc outcome.cc plan.cc processes.cc run_handle.cc signals.cc
          grace.cc hang.cc roster.cc summary.cc supervisor.cc tcp_faults.cc trace_monitor.cc
          exit_status.cc exits.cc pin_file.cc role_output.cc roles.cc run_files.cc verify.cc exact.cc schedule.cc
  LINKS fabric_backends fabric_board fabric_launch fabric_snapshot fabric_stacks fabric_trace_reader)
target_link_libraries(fabric_supervisor PUBLIC fabric_causes fabric_check PRIVATE nlohmann_json::nlohmann_json)

fabric_fuzzer(pins SOURCES pin_file_fuzz.cc LINKS fabric_supervisor)
fabric_unit_test(supervisor SOURCES pin_file_test.cc supervisor_test.cc LINKS fabric_supervisor)
if(FABRIC_TESTS)
  target_compile_definitions(supervisor_test PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}")
endif()
