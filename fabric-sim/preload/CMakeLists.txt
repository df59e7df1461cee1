fabric_preload(device EXPORTS exports.map
  SOURCES descriptor_hooks.cc interface_hooks.cc path_hooks.cc socket_hooks.cc
  LINKS fabric_uabi ${CMAKE_DL_LIBS})
# The hooks define what fortified headers would define inline, and pass libc's attributes on.
target_compile_options(fabric-sim-device PRIVATE -U_FORTIFY_SOURCE -Wno-ignored-attributes)

# A packet passes through all these layers in a few hundred nanoseconds, and the calls between them
# would be much of that.
if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  foreach(layer fabric-sim-device fabric_uabi fabric_device fabric_link fabric_transport fabric_wire)
    set_target_properties(${layer} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
    # Wide loads of fields that were just stored one by one would stall.
    target_compile_options(${layer} PRIVATE -fno-tree-slp-vectorize)
  endforeach()
endif()
