add_subdirectory(dat)
add_subdirectory(scenarios)
