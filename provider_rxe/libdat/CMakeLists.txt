add_library(dat_headers INTERFACE)
target_include_directories(dat_headers INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
install(DIRECTORY include/dat DESTINATION include COMPONENT provider)

add_library(dat_conf OBJECT conf.cc)
target_include_directories(dat_conf PUBLIC ..)
target_link_libraries(dat_conf PUBLIC dat_headers)
fabric_fuzzer(conf SOURCES conf_fuzz.cc LINKS dat_conf)

set(map ${CMAKE_CURRENT_SOURCE_DIR}/libdat.map)
add_library(dat SHARED provider_calls.cc registry.cc registry_calls.cc strerror.cc)
target_link_libraries(dat PUBLIC dat_headers PRIVATE dat_conf ${CMAKE_DL_LIBS})
# Consumers are C programs, which may pass any bits as an enumeration.
target_compile_options(dat PRIVATE -fno-sanitize=enum)
target_link_options(dat PRIVATE LINKER:--version-script=${map} LINKER:-z,nodelete)
set_target_properties(dat PROPERTIES VERSION 1.0.2 SOVERSION 1 LINK_DEPENDS ${map})
add_library(fabric-sim::dat ALIAS dat)
install(TARGETS dat dat_headers EXPORT fabric-sim
        LIBRARY DESTINATION ${FABRIC_LIB_DIR} COMPONENT provider INCLUDES DESTINATION include)

if(NOT FABRIC_TESTS)
  return()
endif()

add_library(libdat_test_provider MODULE test_provider.cc)
target_link_libraries(libdat_test_provider PRIVATE dat)
set_target_properties(libdat_test_provider PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

fabric_unit_test(libdat SOURCES conf_test.cc registry_test.cc LINKS dat dat_conf)
target_compile_definitions(libdat_test PRIVATE TEST_PROVIDER="$<TARGET_FILE:libdat_test_provider>")
add_dependencies(libdat_test libdat_test_provider)

if(CMAKE_SIZEOF_VOID_P EQUAL 8)
  include(abi_checks.cmake)
  fabric_test_program(libdat_abi_test SOURCES abi_test.c LINKS dat ${CMAKE_DL_LIBS})
  target_include_directories(libdat_abi_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME unit.libdat_abi COMMAND libdat_abi_test $<TARGET_FILE:dat>)
  set_tests_properties(unit.libdat_abi PROPERTIES TIMEOUT 60 LABELS unit)
endif()
