# The load generator, which benchmarks and end-to-end tests drive.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(stackwell-load ${sources})
target_link_libraries(stackwell-load PRIVATE schema)
