# The fabric-sim command. A folder may include those above it.
add_subdirectory(launch)
add_subdirectory(scenario)
add_subdirectory(backends)
add_subdirectory(supervisor)
add_subdirectory(scorecard)
add_subdirectory(sweep)
add_subdirectory(report)
add_subdirectory(cli)
