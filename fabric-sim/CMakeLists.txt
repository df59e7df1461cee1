# Four programs, which meet only through what is shared: see docs/architecture.md.
add_subdirectory(base)
add_subdirectory(shared)
add_subdirectory(device)
add_subdirectory(interposer)
add_subdirectory(scheduler)
add_subdirectory(api)
add_subdirectory(command)
