# The adapter of the sim back end. A folder may include those above it.
add_subdirectory(pinning)
add_subdirectory(wire)
add_subdirectory(transport)
add_subdirectory(cm)
add_subdirectory(link)
add_subdirectory(engine)
add_subdirectory(uabi)
add_subdirectory(libc)
