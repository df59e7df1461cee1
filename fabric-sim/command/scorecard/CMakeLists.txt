fabric_module(scorecard SOURCES matrix.cc records.cc results.cc summary.cc LINKS fabric_launch)
target_link_libraries(fabric_scorecard PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(fabric_scorecard PRIVATE -O0) # optimising the JSON library gains nothing

fabric_unit_test(scorecard SOURCES scorecard_test.cc LINKS fabric_scorecard)
if(FABRIC_TESTS)
  target_compile_definitions(scorecard_test PRIVATE SAMPLE="${CMAKE_CURRENT_SOURCE_DIR}/sample-1.json"
                             SAMPLE_2="${CMAKE_CURRENT_SOURCE_DIR}/sample-2.json")
endif()
