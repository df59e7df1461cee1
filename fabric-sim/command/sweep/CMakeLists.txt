fabric_module(sweep
  SOURCES baseline.cc diagnosis.cc gdb.cc pins.cc points.cc pool.cc progress_bar.cc recording.cc reduce.cc
          replay.cc results.cc shrink.cc sweep.cc symptom.cc
  LINKS fabric_supervisor)
target_link_libraries(fabric_sweep PRIVATE nlohmann_json::nlohmann_json)

fabric_unit_test(sweep SOURCES sweep_test.cc LINKS fabric_sweep)
if(FABRIC_TESTS)
  target_compile_definitions(sweep_test PRIVATE
                             SAMPLE_SWEEP="${CMAKE_CURRENT_SOURCE_DIR}/sample-sweep.json"
                             SAMPLE_SWEEP_2="${CMAKE_CURRENT_SOURCE_DIR}/sample-sweep-2.json")
endif()
