fabric_preload(device EXPORTS exports.map
  SOURCES descriptor_hooks.cc detour.cc interface_hooks.cc memory_hooks.cc path_hooks.cc
          process_hooks.cc netlink_hooks.cc
  LINKS fabric_uabi ${CMAKE_DL_LIBS})
# The hooks define what fortified headers would define inline, and pass libc's attributes on.
target_compile_options(fabric-sim-device PRIVATE -U_FORTIFY_SOURCE -Wno-ignored-attributes)
fabric_data_path(fabric-sim-device fabric_uabi fabric_engine fabric_link fabric_transport
                 fabric_wire)
