fabric_module(conformance SOURCES matrix.cc records.cc results.cc summary.cc LINKS fabric_run)
target_link_libraries(fabric_conformance PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(fabric_conformance PRIVATE -O0) # optimising the JSON library gains nothing

fabric_unit_test(conformance SOURCES conformance_test.cc LINKS fabric_conformance)
if(FABRIC_TESTS)
  target_compile_definitions(conformance_test PRIVATE SAMPLE="${CMAKE_CURRENT_SOURCE_DIR}/sample-1.json")
endif()
