# Built with the tests, so that they cannot rot, but optimised. scripts/benchmark runs them.
find_package(benchmark REQUIRED)

add_executable(bare_link bare_link.cc)
target_link_libraries(bare_link PRIVATE fabric_link)

add_executable(dat_load dat_load.cc)
target_link_libraries(dat_load PRIVATE dat2 Threads::Threads)

add_executable(verbs_load verbs_load.c ../examples/bugs/pair.c)
target_include_directories(verbs_load PRIVATE ../examples/bugs)
target_link_libraries(verbs_load PRIVATE PkgConfig::ibverbs Threads::Threads)

add_executable(hot_paths hot_paths.cc)
target_link_libraries(hot_paths PRIVATE fabric_link fabric_transport benchmark::benchmark_main)

set_target_properties(bare_link dat_load hot_paths verbs_load PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
