pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(
  OUTPUT upload.pb-c.c upload.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. upload.proto
  DEPENDS upload.proto)

add_library(emberline_schema OBJECT program.c upload.pb-c.c)
set_target_properties(emberline_schema PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(emberline_schema SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(emberline_schema PUBLIC .)
target_link_libraries(emberline_schema PUBLIC PkgConfig::PROTOBUF_C)
