# A project of your own that tests under fabric-sim. Copy this folder anywhere, then:
#
#   cmake -B build && cmake --build build && ctest --test-dir build
#
# It uses an installed fabric-sim, or builds one if given -DFABRIC_SIM_GIT=URL.
cmake_minimum_required(VERSION 3.22)
project(example LANGUAGES CXX)

set(FABRIC_SIM_GIT "" CACHE STRING "Where to fetch fabric-sim from")
set(FABRIC_SIM_TAG origin/HEAD CACHE STRING "The commit of fabric-sim to fetch")
if(FABRIC_SIM_GIT)
  include(FetchContent)
  FetchContent_Declare(fabric-sim GIT_REPOSITORY ${FABRIC_SIM_GIT} GIT_TAG ${FABRIC_SIM_TAG})
  FetchContent_MakeAvailable(fabric-sim)
else()
  find_package(fabric-sim 0.1 REQUIRED)
endif()

find_package(GTest REQUIRED)
enable_testing()

# A program as it is, with a fault from the command line. Here it is the demo's: put your own.
add_test(NAME partition_breaks_the_connection
         COMMAND fabric-sim::fabric-sim run --fault "partition after=50" --time-scale 100
                 --expect BROKEN --until BROKEN --timeout 60s
                 --server "'$<TARGET_FILE:fabric-sim::transfer>'"
                 -- $<TARGET_FILE:fabric-sim::transfer> {server})

# A test that adds its own faults.
add_executable(registration_test registration_test.cc)
target_link_libraries(registration_test fabric-sim::dat fabric-sim::gtest GTest::gtest_main)
add_test(NAME registration
         COMMAND fabric-sim::fabric-sim run --timeout 60s -- $<TARGET_FILE:registration_test>)
