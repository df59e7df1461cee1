add_subdirectory(dat)
add_subdirectory(scenarios)
add_subdirectory(verbs)
