# Programs that the end-to-end tests drive.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)

add_executable(uplink-driver uplink_driver.c)
target_link_libraries(uplink-driver PRIVATE uplink)
target_link_options(uplink-driver PRIVATE -Wl,--wrap=clock_gettime)
