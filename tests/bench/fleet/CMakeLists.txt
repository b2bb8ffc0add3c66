pkg_check_modules(FLEET_DEPS REQUIRED IMPORTED_TARGET glib-2.0 libisal)
add_library(fleet_draw MODULE draw.c)
target_link_libraries(fleet_draw PRIVATE PkgConfig::FLEET_DEPS)
set_target_properties(fleet_draw PROPERTIES C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
