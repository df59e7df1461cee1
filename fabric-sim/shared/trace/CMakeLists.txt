fabric_module(trace SOURCES clue.cc line.cc stack.cc writer.cc LINKS fabric_base)

fabric_module(trace_reader SOURCES reader.cc LINKS fabric_trace)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
target_include_directories(fabric_trace_reader SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})

fabric_fuzzer(trace SOURCES trace_fuzz.cc LINKS fabric_trace_reader)
fabric_unit_test(trace SOURCES trace_test.cc LINKS fabric_trace_reader)
if(FABRIC_TESTS)
  target_compile_definitions(trace_test PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
endif()
