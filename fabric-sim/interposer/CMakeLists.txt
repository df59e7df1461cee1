fabric_preload(inject EXPORTS exports.map
  SOURCES addresses.cc agent.cc calls.cc inventory.cc memlock.cc process.cc
          crash_handler.cc crash_hooks.cc
          line_buffering.cc mlock_hooks.cc rlimit_hooks.cc sources.cc waits.cc
          host/identity.cc host/interfaces.cc host/names.cc host/sockets.cc
          loader/callers.cc loader/deep_binding.cc loader/dlsym_hooks.cc loader/exec_hooks.cc
          loader/next.cc
          verbs/async_events.cc verbs/backlog.cc verbs/completions.cc verbs/contexts.cc
          verbs/device_faults.cc verbs/extended_cq.cc verbs/gids.cc verbs/ioctl_hook.cc
          verbs/lacking_operations.cc
          verbs/limits.cc verbs/memory.cc verbs/queue_pairs.cc verbs/queues.cc verbs/receives.cc
          verbs/relay.cc verbs/sends.cc verbs/causes.cc
          cm/commands.cc cm/forgery.cc cm/ids.cc cm/steps.cc
          dat/allocations.cc dat/evd_hooks.cc dat/hooks.cc dat/evd_fill.cc dat/overflow.cc
          dat/records.cc dat/causes.cc
          check/bulletin.cc check/claims.cc check/contents.cc check/dat.cc check/events.cc
          check/graveyard.cc check/heap_hooks.cc check/ledger.cc check/ordering.cc check/regions.cc
          check/report.cc check/stacks.cc check/state.cc check/tools.cc check/verbs.cc
          check/verbs_work.cc loader/imports.cc
  LINKS dat2_headers fabric_board fabric_snapshot Threads::Threads ${CMAKE_DL_LIBS})

# A preloaded library's thread-local variables can be at fixed offsets. And a program may pass any
# number for a C enumeration, to see it refused.
target_compile_options(fabric-sim-inject PRIVATE -ftls-model=initial-exec -fno-sanitize=enum)
target_link_options(fabric-sim-inject PRIVATE LINKER:--exclude-libs,ALL)
# The hooks define what fortified headers would define inline.
target_compile_options(fabric-sim-inject PRIVATE -U_FORTIFY_SOURCE)
fabric_data_path(fabric-sim-inject)
# Link-time optimisation would part the .symver directives from their functions.
set_target_properties(fabric-sim-inject PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)

# The files say why.
set_source_files_properties(loader/dlsym_hooks.cc rlimit_hooks.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-sanitize=all;-fno-builtin")

fabric_unit_test(instruments SOURCES check/instruments_test.cc LINKS fabric_base)

# Each action is tested from outside, in conformance/scenarios; the rest in tests/*/interposer.bats.
if(FABRIC_TESTS)
  fabric_test_program(fresh_environment SOURCES test/fresh_environment.c)
  add_library(deep_plugin MODULE test/deep_plugin.c)
  target_link_libraries(deep_plugin PRIVATE PkgConfig::ibverbs)
  set_target_properties(deep_plugin PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  fabric_test_program(path_forms SOURCES test/path_forms.c)
  fabric_test_program(late_loader SOURCES test/late_loader.c LINKS ${CMAKE_DL_LIBS})
  target_include_directories(late_loader PRIVATE
                             $<TARGET_PROPERTY:dat,INTERFACE_INCLUDE_DIRECTORIES>)
endif()
