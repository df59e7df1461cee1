cmake_minimum_required(VERSION 3.22)
project(fabric-sim VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A software RDMA fabric with faults on demand, and a complete DAT provider")

option(FABRIC_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(FABRIC_ASSERTIONS "Check the invariants of the device and the provider" ${FABRIC_TESTS})
option(FABRIC_WERROR "Treat compiler warnings as errors" OFF)
option(FABRIC_FUZZ "Build the libFuzzer programs; needs Clang" OFF)
option(FABRIC_COVERAGE "Count which lines of the provider run" OFF)
set(FABRIC_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

include(cmake/Settings.cmake)
include(cmake/Targets.cmake)

add_subdirectory(provider_rxe)
add_subdirectory(fabric-sim)
add_subdirectory(conformance)
add_subdirectory(examples/demo)
include(cmake/Package.cmake)
if(FABRIC_TESTS)
  add_subdirectory(examples/bugs)
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
