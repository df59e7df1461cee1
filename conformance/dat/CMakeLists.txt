# The suite is built once for each version of DAT. `fabric-sim conformance` runs both programs.
find_package(GTest REQUIRED)
include(harness/names.cmake)

set(harness_sources
  harness/calls.cc harness/check.cc harness/connection.cc harness/device.cc harness/fault.cc
  harness/isolation.cc harness/names.cc harness/objects.cc harness/observations.cc
  harness/program.cc harness/sleeper.cc harness/tags.cc
)
set(sources
  harness/main.cc
  adapter_test.cc handles_test.cc parameters_test.cc registry_test.cc
  evd_test.cc cno_test.cc overflow_test.cc
  endpoint_test.cc states_test.cc connect_test.cc service_point_test.cc
  transfer_test.cc post_checks_test.cc completion_flags_test.cc
  lesser_device_test.cc memory_test.cc rmr_test.cc srq_test.cc threads_test.cc
  exhaustion_test.cc failures_test.cc loss_test.cc
  lifecycle_test.cc surroundings_test.cc
  argument_edges_test.cc connection_edges_test.cc memory_edges_test.cc wait_edges_test.cc
)

function(dat_suite major version)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "LIBDAT" "HEADER;SOURCES")
  set(target dat${major}_suite)
  write_dat_names(${CMAKE_CURRENT_BINARY_DIR}/${version}/names.inc ${arg_HEADER})
  set(harness dat${major}_harness)
  add_library(${harness} STATIC ${harness_sources})
  target_include_directories(${harness} PUBLIC . ${CMAKE_CURRENT_BINARY_DIR}/${version})
  target_compile_definitions(${harness} PUBLIC SUITE_DAT=${major})
  # The tests pass undefined flags on purpose, and compare counts of all widths with literals.
  target_compile_options(${harness} PUBLIC -O0 -fno-sanitize=enum -Wno-sign-compare)
  target_link_libraries(${harness} PUBLIC ${arg_LIBDAT} fabric_base fabric-sim::gtest GTest::gtest
                        ${CMAKE_DL_LIBS})
  add_executable(${target} ${sources} ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${harness})
  target_link_options(${target} PRIVATE LINKER:--export-dynamic-symbol=ibv_query_device)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME conformance-dat-${version}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FABRIC_LIBEXEC_DIR}
                        INSTALL_RPATH $ORIGIN/../../${FABRIC_LIB_DIR})
  install(TARGETS ${target} RUNTIME DESTINATION ${FABRIC_LIBEXEC_DIR} COMPONENT tools)
endfunction()

dat_suite(1 1.2 LIBDAT dat HEADER dat/udat.h -I${PROJECT_BINARY_DIR}/include)
dat_suite(2 2.0 LIBDAT dat2 HEADER dat2/udat.h -I${PROJECT_BINARY_DIR}/include/daplrxe
          SOURCES extensions_test.cc)
add_subdirectory(walk)

set(catalogue ${PROJECT_BINARY_DIR}/${FABRIC_DATA_DIR}/dat-matrix.txt)
configure_file(matrix.txt ${catalogue} COPYONLY)
install(FILES ${catalogue} DESTINATION ${FABRIC_DATA_DIR} COMPONENT tools)
