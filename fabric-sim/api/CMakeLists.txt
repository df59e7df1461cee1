# libfabric-sim.so and the headers of include/, as fabric-sim::api and fabric-sim::gtest.
set(headers ${PROJECT_SOURCE_DIR}/fabric-sim/api/include)
set(map ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_library(fabric_api SHARED boundary.cc rules.cc stat.cc watch.cc)
target_include_directories(fabric_api PUBLIC $<BUILD_INTERFACE:${headers}>)
target_link_libraries(fabric_api PRIVATE fabric_board fabric_snapshot fabric_trace_reader)
target_link_options(fabric_api PRIVATE LINKER:--version-script=${map})
set_target_properties(fabric_api PROPERTIES OUTPUT_NAME fabric-sim EXPORT_NAME api SOVERSION 1
                      LINK_DEPENDS ${map})
add_library(fabric-sim::api ALIAS fabric_api)

# The fixture is all in its header, and works with whichever GoogleTest its user links.
add_library(fabric_gtest INTERFACE)
target_link_libraries(fabric_gtest INTERFACE fabric_api)
target_compile_features(fabric_gtest INTERFACE cxx_std_17)
set_target_properties(fabric_gtest PROPERTIES EXPORT_NAME gtest)
add_library(fabric-sim::gtest ALIAS fabric_gtest)

install(TARGETS fabric_api fabric_gtest EXPORT fabric-sim
        LIBRARY DESTINATION ${FABRIC_LIB_DIR} COMPONENT tools INCLUDES DESTINATION include)
install(DIRECTORY ${headers}/ DESTINATION include COMPONENT tools)

fabric_test_program(api_test SOURCES api_test.cc api_test_in_c.c
                    LINKS fabric-sim::gtest GTest::gtest_main PkgConfig::ibverbs)
fabric_test_program(stat_test SOURCES stat_test.c LINKS fabric-sim::api PkgConfig::ibverbs)
if(FABRIC_TESTS)
  set_target_properties(api_test PROPERTIES BUILD_RPATH_USE_ORIGIN ON)  # the tests run a copy
endif()
