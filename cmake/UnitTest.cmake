pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

# emberline_unit_test(NAME SOURCES file... LIBRARIES target...)
# Builds one Check program and registers it with CTest. A source defines test_suite().
function(emberline_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE unit_main ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
endfunction()
