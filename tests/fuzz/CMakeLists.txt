# Any build compiles the targets, so that they are linted and keep up with the parsers.
add_library(fuzz_targets OBJECT fuzz.c)
target_link_libraries(fuzz_targets PUBLIC emberline_core)

if(EMBERLINE_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzz ${PROJECT_SOURCE_DIR}/server/api/pyroscope/selector.c)
  target_link_libraries(fuzz PRIVATE fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)

  # Such a build is good for nothing else, and is twice as quick without what no parser calls.
  get_target_property(sources emberline_core SOURCES)
  list(FILTER sources EXCLUDE REGEX "^(symbols|store|merge|rollup|export|query|compare|ingest)/")
  set_property(TARGET emberline_core PROPERTY SOURCES ${sources})
endif()
