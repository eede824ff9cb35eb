add_subdirectory(load)
add_subdirectory(tools)
add_subdirectory(unit)
add_subdirectory(workloads)
