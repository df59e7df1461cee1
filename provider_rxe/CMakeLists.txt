if(FABRIC_COVERAGE)
  # Without assertions, whose failing branches no test should take.
  add_compile_options(--coverage -fprofile-update=atomic -fprofile-abs-path -DNDEBUG)
  add_link_options(--coverage)
endif()

# enumerator_names(HEADER TAG...)
# For each enumeration of ours in DAT's headers, writes TAG.inc: a row {NAME, "NAME"} for each value.
include_directories(${CMAKE_CURRENT_BINARY_DIR})
function(enumerator_names header)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS libdat/include/${header})
  file(READ libdat/include/${header} text)
  foreach(tag IN LISTS ARGN)
    string(REGEX REPLACE ".*enum ${tag} {([^}]*)}.*" "\\1" rows "${text}")
    string(REGEX REPLACE "\n  ([A-Z0-9_]+)[^\n]*" "\n{\\1, \"\\1\"}," rows "${rows}")
    file(CONFIGURE OUTPUT ${tag}.inc CONTENT "${rows}" @ONLY)
  endforeach()
endfunction()
enumerator_names(dat_error.h dat_return_type dat_return_subtype)
enumerator_names(dat_ib_counters.h dat_ia_counters dat_ep_counters dat_evd_counters)

add_subdirectory(libdat)

add_library(daplrxe_core OBJECT
  verbs/address.cc verbs/cm.cc verbs/device.cc verbs/locate.cc verbs/log.cc verbs/owned.cc
  verbs/queues.cc
  core/adapter.cc core/cno.cc core/completions.cc core/connection.cc core/connection_setup.cc
  core/cr.cc core/ep.cc core/ep_config.cc core/evd.cc core/ia.cc core/ia_events.cc core/links.cc
  core/memory.cc core/private_data.cc core/progress.cc core/rmr.cc core/service_point.cc
  core/settings.cc core/srq.cc core/status.cc core/transfers.cc core/transfers_complete.cc
  core/transfers_post.cc core/waiter.cc)
target_include_directories(daplrxe_core PUBLIC .)
target_link_libraries(daplrxe_core PUBLIC PkgConfig::ibverbs PkgConfig::rdmacm Threads::Threads)

# libdaplrxe.so.MAJOR: the core, the shared front, and the sources of that version of DAT.
function(daplrxe_library major registry)
  set(target daplrxe${major})
  set(map ${CMAKE_CURRENT_SOURCE_DIR}/front/exports.map)
  add_library(${target} SHARED ${ARGN}
    front/call.cc front/connection_calls.cc front/endpoint_calls.cc front/event_calls.cc
    front/ia_calls.cc front/memory_calls.cc front/provider.cc front/srq_calls.cc
    front/transfer_calls.cc)
  target_compile_definitions(${target} PRIVATE DAPLRXE_ABI_HEADER="dat${major}/abi.h"
    DAPLRXE_VERSION_MAJOR=${PROJECT_VERSION_MAJOR} DAPLRXE_VERSION_MINOR=${PROJECT_VERSION_MINOR})
  # Consumers are C programs, which may pass any bits as an enumeration.
  target_compile_options(${target} PRIVATE -fno-sanitize=enum)
  target_link_libraries(${target} PRIVATE daplrxe_core ${registry})
  # nodelete: the registry unloads a provider at its last close, but stale handles still lead to it.
  target_link_options(${target} PRIVATE LINKER:--version-script=${map} LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME daplrxe SUFFIX .so.${major}
                        LINK_DEPENDS ${map} INSTALL_RPATH $ORIGIN)
  install(TARGETS ${target} LIBRARY DESTINATION ${FABRIC_LIB_DIR} COMPONENT provider)
endfunction()

daplrxe_library(1 dat dat1/version.cc)
daplrxe_library(2 dat2 dat2/calls.cc dat2/extensions.cc dat2/version.cc)
fabric_data_path(daplrxe_core daplrxe1 daplrxe2)

# Half of these files' build time is headers, so they are one unit in every kind of build.
set_target_properties(daplrxe_core daplrxe1 daplrxe2 PROPERTIES UNITY_BUILD ON
                      UNITY_BUILD_BATCH_SIZE 0)

fabric_unit_test(provider_core SOURCES core/index_test.cc core/private_data_test.cc
                 core/private_data.cc)
if(FABRIC_TESTS)
  target_include_directories(provider_core_test PRIVATE .)
endif()
