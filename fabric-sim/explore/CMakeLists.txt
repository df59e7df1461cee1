fabric_module(explore
  SOURCES points.cc pool.cc progress.cc recording.cc reduce.cc replay.cc results.cc shrink.cc
          sweep.cc symptom.cc
  LINKS fabric_supervisor)
target_link_libraries(fabric_explore PRIVATE nlohmann_json::nlohmann_json)

fabric_unit_test(explore SOURCES explore_test.cc LINKS fabric_explore)
if(FABRIC_TESTS)
  target_compile_definitions(explore_test PRIVATE
                             SAMPLE_SWEEP="${CMAKE_CURRENT_SOURCE_DIR}/sample-sweep.json")
endif()
