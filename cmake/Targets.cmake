# The kinds of target that the project is made of.

# fabric_module(NAME SOURCES file... [LINKS target...])
# The static library fabric_NAME. Its headers are included as "folder/file.h".
function(fabric_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_library(fabric_${name} STATIC ${arg_SOURCES})
  target_include_directories(fabric_${name} PUBLIC ${PROJECT_SOURCE_DIR}/fabric-sim)
  target_link_libraries(fabric_${name} PUBLIC ${arg_LINKS})
endfunction()

# fabric_preload(NAME EXPORTS map SOURCES file... [LINKS target...])
# libfabric-sim-NAME.so, which is loaded into users' programs. It carries its own C++ library, so
# that it neither needs nor disturbs the program's. The unwinder stays shared: thread cancellation
# passes through our frames.
function(fabric_preload name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXPORTS" "SOURCES;LINKS")
  set(target fabric-sim-${name})
  set(map ${CMAKE_CURRENT_SOURCE_DIR}/${arg_EXPORTS})
  add_library(${target} SHARED ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${arg_LINKS})
  target_link_options(${target} PRIVATE LINKER:--version-script=${map} LINKER:-z,nodelete
                      LINKER:--gc-sections)
  if(NOT FABRIC_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:-z,defs)
  endif()
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${map}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FABRIC_PRELOAD_DIR})
  install(TARGETS ${target} LIBRARY DESTINATION ${FABRIC_PRELOAD_DIR} COMPONENT tools)
endfunction()

# fabric_data_path(target...)
# For what every message passes through. It does so in a few hundred nanoseconds, and the calls
# between layers would be much of that.
function(fabric_data_path)
  if(NOT CMAKE_BUILD_TYPE STREQUAL Release OR NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    return()
  endif()
  foreach(target IN LISTS ARGN)
    set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
    # Wide loads of fields that were just stored one by one would stall.
    target_compile_options(${target} PRIVATE -fno-tree-slp-vectorize)
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
      # Or a structure of a hundred bytes is cleared with rep stos, which is slow to start.
      target_compile_options(${target} PRIVATE -mstringop-strategy=libcall)
    endif()
  endforeach()
endfunction()

# fabric_test_program(NAME SOURCES file... [LINKS target...])
# A program that only the tests run, in tests/bin of the build tree. Unoptimised, to build fast.
function(fabric_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  if(NOT FABRIC_TESTS)
    return()
  endif()
  add_executable(${name} ${arg_SOURCES})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${arg_LINKS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

# fabric_unit_test(NAME SOURCES file... [LINKS target...])
# The GoogleTest program NAME_test, run by CTest as unit.NAME.
function(fabric_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  if(NOT FABRIC_TESTS)
    return()
  endif()
  fabric_test_program(${name}_test SOURCES ${arg_SOURCES} LINKS ${arg_LINKS} GTest::gtest_main)
  add_test(NAME unit.${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(unit.${name} PROPERTIES TIMEOUT 120 LABELS unit)
endfunction()

# fabric_fuzzer(NAME SOURCES file... [LINKS target...])
# With FABRIC_FUZZ, the libFuzzer program NAME_fuzz. Otherwise it is only compiled, against rot.
function(fabric_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  if(FABRIC_FUZZ)
    add_executable(${name}_fuzz ${arg_SOURCES})
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
    set_target_properties(${name}_fuzz PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  elseif(FABRIC_TESTS)
    add_library(${name}_fuzz OBJECT ${arg_SOURCES})
    target_compile_options(${name}_fuzz PRIVATE -O0)
  else()
    return()
  endif()
  target_link_libraries(${name}_fuzz PRIVATE ${arg_LINKS})
endfunction()
