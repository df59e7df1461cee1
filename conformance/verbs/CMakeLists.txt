# Plain verbs programs, which know nothing of fabric-sim. The bats files named verbs run them.
if(NOT FABRIC_TESTS)
  return()
endif()

add_library(verbs_bench STATIC bench.cc)
target_compile_options(verbs_bench PRIVATE -O0)
target_link_libraries(verbs_bench PUBLIC PkgConfig::ibverbs PkgConfig::rdmacm)

fabric_test_program(verbs_suite
  SOURCES main.cc transfer_test.cc datagram_test.cc error_test.cc window_test.cc queue_test.cc
          state_test.cc object_test.cc cm_test.cc process_test.cc pinning_test.cc
          stopped_test.cc kinds_test.cc left_out.cc
  LINKS verbs_bench GTest::gtest)
fabric_test_program(verbs_walk SOURCES walk.cc LINKS verbs_bench)
if(ibverbs_VERSION VERSION_LESS 1.14.44)
  target_compile_definitions(verbs_suite PRIVATE WITHOUT_ATOMIC_WRITE)
endif()
