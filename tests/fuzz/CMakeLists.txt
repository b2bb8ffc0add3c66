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

if(NOT EMBERLINE_AGENT)
  return()
endif()

add_library(fuzz_collector_main OBJECT collector_main.c)
target_link_libraries(fuzz_collector_main PUBLIC emberline_core)
add_library(fuzz_collector_targets OBJECT collector_memory.c collector_symbols.c collector_walker.c)
target_link_libraries(fuzz_collector_targets PUBLIC collector_objects)
if(TARGET planner_objects)
  target_sources(fuzz_collector_targets PRIVATE collector_plans.c)
endif()
set_target_properties(fuzz_collector_targets PROPERTIES POSITION_INDEPENDENT_CODE ON)

if(EMBERLINE_SANITIZE MATCHES "fuzzer-no-link")
  # A library, since the agent and the server have some names in common. Its sources are compiled afresh, so that
  # what a signal handler also runs has the sanitizers here.
  get_target_property(recorder recorder_objects SOURCES)
  get_target_property(collector collector_objects SOURCES)
  set(sources ${recorder} ${collector} outside/parser.c outside/symbol_reader.c)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/agent/)
  add_library(fuzzed_collector SHARED ${sources} $<TARGET_OBJECTS:fuzz_collector_targets>)
  set_target_properties(fuzzed_collector PROPERTIES C_VISIBILITY_PRESET hidden)
  target_include_directories(fuzzed_collector PRIVATE $<TARGET_PROPERTY:collector_objects,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(fuzzed_collector PRIVATE emberline_schema protobuf-c zstd)
  target_link_libraries(fuzzed_collector PRIVATE $<TARGET_NAME_IF_EXISTS:planner_objects>)
  target_link_options(fuzzed_collector PRIVATE LINKER:--wrap=clock_gettime,--wrap=event_sleep)

  add_executable(fuzz_collector)
  target_link_libraries(fuzz_collector PRIVATE fuzz_collector_main fuzzed_collector)
  target_link_options(fuzz_collector PRIVATE -fsanitize=fuzzer)
endif()
