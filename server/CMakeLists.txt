pkg_check_modules(SERVER_LIBRARIES REQUIRED IMPORTED_TARGET
  glib-2.0>=2.68 gnutls json-c libcurl libdw libelf libisal libmicrohttpd>=0.9.71 libpcre2-8 libseccomp libxxhash
  libzstd sqlite3>=3.37)
find_library(IBERTY_LIBRARY iberty REQUIRED)
# Debian has it in include/libiberty, and Fedora in include.
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)

set(schema ${PROJECT_SOURCE_DIR}/schema)
set(web ${PROJECT_BINARY_DIR}/web/dist)

add_custom_command(
  OUTPUT pyroscope.pb-c.c pyroscope.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${schema} --c_out=. pyroscope.proto
  DEPENDS ${schema}/pyroscope.proto)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
set(program_sources ${core_sources})
set(program_folders "^(http|api|client|run|cli)/")
list(FILTER core_sources EXCLUDE REGEX ${program_folders})
list(FILTER program_sources INCLUDE REGEX ${program_folders})

# Everything below http/, which is what the unit tests, the fuzzer and the benchmarks link.
add_library(emberline_core STATIC ${core_sources} pyroscope.pb-c.c)
target_include_directories(emberline_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(emberline_core SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR} PRIVATE ${IBERTY_INCLUDE_DIR})
# Its loops over columns take about a tenth less time than at -O2.
target_compile_options(emberline_core PRIVATE $<$<CONFIG:RelWithDebInfo>:-O3>)
target_compile_definitions(emberline_core PUBLIC SCHEMA_DIR="${schema}")
target_link_libraries(emberline_core
  PUBLIC emberline_schema PkgConfig::SERVER_LIBRARIES ${IBERTY_LIBRARY} Threads::Threads m)

add_executable(emberline_server ${program_sources})
set_target_properties(emberline_server PROPERTIES OUTPUT_NAME emberline)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(emberline_server PRIVATE WEB_DIR="${web}" BIN_TO_LIB="${bin_to_lib}")
target_link_libraries(emberline_server PRIVATE emberline_core)
add_dependencies(emberline_server emberline_web)

# The assembler reads these (base/embed.h), so the compiler's own dependency lists miss them.
file(GLOB migrations CONFIGURE_DEPENDS ${schema}/migrations/*.sql)
set_property(SOURCE store/sqlite/migrate.c PROPERTY OBJECT_DEPENDS ${migrations})
file(GLOB migrations CONFIGURE_DEPENDS ${schema}/clickhouse/*.sql)
set_property(SOURCE store/clickhouse/tables.c PROPERTY OBJECT_DEPENDS ${migrations})
set_property(SOURCE api/routes.c PROPERTY OBJECT_DEPENDS
  ${schema}/openapi.yaml ${web}/index.html ${web}/app.js ${web}/app.css ${web}/favicon.svg)
set_property(SOURCE api/v1/export.c PROPERTY OBJECT_DEPENDS ${web}/svg.js ${web}/svg.css)

configure_file(emberline-query ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/emberline-query COPYONLY)
install(TARGETS emberline_server COMPONENT server)
install(PROGRAMS emberline-query TYPE BIN COMPONENT server)
