# libdat(NAME DAT version VERSION of-the-file HEADERS_UNDER folder [HEADERS name...])
# libNAME.so, and <NAME/*.h> as the target NAME_headers. Both versions are made from the same text.
function(libdat name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DAT;VERSION;HEADERS_UNDER" "HEADERS")
  string(REPLACE . ";" parts ${arg_DAT})
  list(POP_FRONT parts major minor)

  set(root ${PROJECT_BINARY_DIR}/${arg_HEADERS_UNDER})
  configure_file(include/udat_config.h.in ${root}/${name}/udat_config.h @ONLY)
  foreach(header dat dat_adapter dat_connection dat_endpoint dat_error dat_event dat_memory
                 dat_platform_specific dat_provider dat_redirection dat_registry dat_types
                 dat_vendor_specific udat udat_redirection udat_vendor_specific ${arg_HEADERS})
    configure_file(include/${header}.h ${root}/${name}/${header}.h COPYONLY)
  endforeach()
  add_library(${name}_headers INTERFACE)
  target_include_directories(${name}_headers INTERFACE $<BUILD_INTERFACE:${root}>
                                                       $<INSTALL_INTERFACE:${arg_HEADERS_UNDER}>)
  install(DIRECTORY ${root}/${name} DESTINATION ${arg_HEADERS_UNDER} COMPONENT provider)

  # For this folder's own files, which name a header without its version.
  add_library(${name}_inside INTERFACE)
  target_include_directories(${name}_inside INTERFACE .. ${root}/${name})

  set(map ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  configure_file(libdat.map.in ${map} @ONLY)
  add_library(${name} SHARED conf.cc provider_calls.cc registry.cc registry_calls.cc strerror.cc
                             dat${major}_calls.cc)
  target_link_libraries(${name} PUBLIC ${name}_headers PRIVATE ${name}_inside ${CMAKE_DL_LIBS})
  # Consumers are C programs, which may pass any bits as an enumeration.
  target_compile_options(${name} PRIVATE -fno-sanitize=enum)
  # -Bsymbolic-functions: a program may hold both libraries, and their calls have the same names.
  target_link_options(${name} PRIVATE LINKER:--version-script=${map} LINKER:-z,nodelete
                      LINKER:-Bsymbolic-functions)
  set_target_properties(${name} PROPERTIES VERSION ${arg_VERSION} SOVERSION ${major}
                        LINK_DEPENDS ${map})
  add_library(fabric-sim::${name} ALIAS ${name})
  install(TARGETS ${name} ${name}_headers EXPORT fabric-sim
          LIBRARY DESTINATION ${FABRIC_LIB_DIR} COMPONENT provider)
endfunction()

libdat(dat DAT 1.2 VERSION 1.0.2 HEADERS_UNDER include)
# A distribution's libdapl-dev may own include/dat2.
libdat(dat2 DAT 2.0 VERSION 2.0.0 HEADERS_UNDER include/daplrxe
       HEADERS dat_ib_collectives dat_ib_counters dat_ib_extensions)

fabric_fuzzer(conf SOURCES conf_fuzz.cc conf.cc LINKS dat_inside)

if(NOT FABRIC_TESTS)
  return()
endif()

add_library(libdat_test_provider MODULE test_provider.cc)
target_link_libraries(libdat_test_provider PRIVATE dat dat_inside)
set_target_properties(libdat_test_provider PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

fabric_unit_test(libdat SOURCES conf.cc conf_test.cc registry_test.cc LINKS dat dat_inside)
target_compile_definitions(libdat_test PRIVATE TEST_PROVIDER="$<TARGET_FILE:libdat_test_provider>")
add_dependencies(libdat_test libdat_test_provider)

fabric_unit_test(libdat2 SOURCES dat2_test.cc LINKS dat2 dat2_inside)

if(CMAKE_SIZEOF_VOID_P EQUAL 8)
  include(abi_checks.cmake)
  fabric_test_program(libdat_abi_test SOURCES abi_test.c LINKS dat ${CMAKE_DL_LIBS})
  target_include_directories(libdat_abi_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME unit.libdat_abi COMMAND libdat_abi_test $<TARGET_FILE:dat>)
  set_tests_properties(unit.libdat_abi PROPERTIES TIMEOUT 60 LABELS unit)
endif()
