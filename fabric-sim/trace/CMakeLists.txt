fabric_module(trace SOURCES line.cc writer.cc LINKS fabric_base)

fabric_module(trace_reader SOURCES reader.cc LINKS fabric_trace)
target_link_libraries(fabric_trace_reader PRIVATE nlohmann_json::nlohmann_json)
