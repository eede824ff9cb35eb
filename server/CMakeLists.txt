add_subdirectory(http)

pkg_check_modules(SERVER REQUIRED IMPORTED_TARGET libuv sqlite3 libcjson libzstd libpcre2-8)
find_library(LIBIBERTY iberty REQUIRED)
find_path(LIBIBERTY_INCLUDE demangle.h PATH_SUFFIXES libiberty REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS model/*.c store/*.c symbols/*.c query/*.c formats/*.c ingest/*.c api/*.c)
add_library(server STATIC ${sources})
target_include_directories(server SYSTEM PRIVATE ${LIBIBERTY_INCLUDE})
target_link_libraries(server PUBLIC schema http PkgConfig::SERVER ${LIBIBERTY})
