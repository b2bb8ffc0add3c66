# The language level, warnings and sanitizers for every target in this directory and below it.

# A parent project's flags reach here too. The agent must not be instrumented, and LTO would undo
# the partial link that hides its symbols.
set(instrumenting "-f(instrument-functions|xray-|sanitize-coverage)")
string(REGEX REPLACE "${instrumenting}[^ ]*" "" CMAKE_C_FLAGS "${CMAKE_C_FLAGS}")
get_directory_property(options COMPILE_OPTIONS)
string(REGEX REPLACE "${instrumenting}[^ ;>]*" "" options "${options}")
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options};-fno-lto")
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
add_compile_definitions(_GNU_SOURCE EMBERLINE_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla
  "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
# gcc 11 takes the address of an array for that of its first member, and then finds it too small.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION MATCHES "^11\\.")
  add_compile_options(-Wno-stringop-overread)
endif()
if(EMBERLINE_WERROR)
  add_compile_options(-Werror)
endif()
if(EMBERLINE_SANITIZE)
  add_compile_options(-fsanitize=${EMBERLINE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${EMBERLINE_SANITIZE})
endif()
if(EMBERLINE_TRAP_UNDEFINED)
  add_compile_options(-fsanitize=undefined -fsanitize-undefined-trap-on-error)
endif()
