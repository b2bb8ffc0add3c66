pkg_check_modules(ZSTD REQUIRED libzstd)
# Only their headers: xxHash is inlined, and libcurl is loaded when it is needed.
pkg_check_modules(AGENT_HEADERS REQUIRED libxxhash libcurl)
set(libraries protobuf-c zstd)

# Files as a list of paths, for each folder that is given.
function(sources_in result)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# The recorder is all that a launched host runs. The collector runs in a host that has no launcher, and in
# emberline-collector. The rest joins the two in a host.
set(recorder_control control/link.c control/recording.c control/requests.c control/sources.c)
sources_in(recorder_sources base elf confine unwind record threads sources/cpu sources/heap sources/patch)
list(APPEND recorder_sources ${recorder_control})
sources_in(collector_sources observe collect send report)
sources_in(host_sources control interpose)
list(REMOVE_ITEM host_sources ${recorder_control})

# What a signal handler runs. It reads the host's stack wherever a sanitizer has poisoned it, and may have
# interrupted the sanitizer's own runtime.
sources_in(handler_sources unwind threads sources/cpu sources/patch)
list(APPEND handler_sources ${recorder_control}
  base/event.c base/gate.c base/kernel.c base/maps.c base/memory_reader.c base/pool.c elf/image.c elf/images.c
  record/exceptions.c record/fibers.c record/machine_stack.c record/switches.c
  record/memory_budget.c record/sample.c record/sample_queue.c record/sampler.c record/this_process.c
  control/fatal_signals.c control/takeover.c
  interpose/seccomp.c interpose/signals.c)
set_source_files_properties(${handler_sources} PROPERTIES COMPILE_OPTIONS -fno-sanitize=address,thread)
# For code that must never call a sanitizer's runtime. UBSan needs none if it only traps.
set(no_runtime $<$<NOT:$<BOOL:${EMBERLINE_TRAP_UNDEFINED}>>:-fno-sanitize=all>)
# A patch's hook runs with the host's arguments or results in the vector registers.
set_source_files_properties(record/allowance.c sources/patch/hooks.c sources/patch/values_quick.c
  record/flat_quick.c record/flat_table.c record/latency.c record/timing.c
  PROPERTIES COMPILE_OPTIONS "${no_runtime};-mgeneral-regs-only")

foreach(part recorder collector host)
  add_library(${part}_objects OBJECT ${${part}_sources})
  set_target_properties(${part}_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${part}_objects PUBLIC . include)
  target_include_directories(${part}_objects SYSTEM PUBLIC ${ZSTD_INCLUDE_DIRS} ${AGENT_HEADERS_INCLUDE_DIRS})
  # Optimised even in a host's debug build. With no PLT, no hook ever calls into the dynamic loader.
  # With exceptions, KEEP_ERRNO would bring libgcc_s into every host.
  target_compile_options(${part}_objects PRIVATE -O2 -fno-plt -fno-exceptions)
  target_link_libraries(${part}_objects PUBLIC emberline_schema ${libraries})
  target_link_directories(${part}_objects PUBLIC ${ZSTD_LIBRARY_DIRS} ${PROTOBUF_C_LIBRARY_DIRS})
endforeach()
set(objects $<TARGET_OBJECTS:recorder_objects> $<TARGET_OBJECTS:host_objects> $<TARGET_OBJECTS:collector_objects>
  $<TARGET_OBJECTS:emberline_schema>)

# Both halves with no wrappers, for the collector's program and for unit tests.
add_library(agent_parts STATIC EXCLUDE_FROM_ALL
  $<TARGET_OBJECTS:recorder_objects> $<TARGET_OBJECTS:emberline_schema>)
target_link_libraries(agent_parts PUBLIC collector_objects)
target_link_options(agent_parts INTERFACE LINKER:--undefined=__cyg_profile_func_enter)

# From an archive, a library takes only the objects that it uses.
add_library(recorder_archive STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:recorder_objects>)

add_subdirectory(plan)
add_subdirectory(outside/attach)
if(EMBERLINE_SERVER OR EMBERLINE_TRAP_UNDEFINED)
  sources_in(outside_sources perf outside)
  add_executable(emberline_collector ${outside_sources})
  target_link_libraries(emberline_collector PRIVATE agent_injector)
  set_target_properties(emberline_collector PROPERTIES
    OUTPUT_NAME emberline-collector RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/emberline)

  # What `emberline attach` puts into a process.
  add_library(emberline_attached MODULE attached/attached.c)
  target_include_directories(emberline_attached PRIVATE . include ../schema)
  target_compile_options(emberline_attached PRIVATE -O2 -fno-plt -fno-exceptions)
  target_link_libraries(emberline_attached PRIVATE recorder_archive)
  target_link_options(emberline_attached PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/attached/exports.map,-z,now,-z,nodelete)
  set_target_properties(emberline_attached PROPERTIES
    OUTPUT_NAME emberline-attached LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/emberline)
  install(TARGETS emberline_collector emberline_attached DESTINATION ${CMAKE_INSTALL_LIBDIR}/emberline COMPONENT server)
endif()

add_library(emberline_agent SHARED ${objects})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/packaging/exports.map)
target_link_libraries(emberline_agent PRIVATE ${libraries})
target_link_options(emberline_agent PRIVATE LINKER:--version-script=${exports},-z,now,-z,nodelete)
set_target_properties(emberline_agent PROPERTIES
  EXPORT_NAME agent VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})

# One object with its inner names made local, so that none can clash with one of the host's.
set(gather ${CMAKE_CURRENT_SOURCE_DIR}/packaging/gather.ld)
add_custom_command(
  OUTPUT emberline.o
  COMMAND ${CMAKE_LINKER} -r -T ${gather} -o emberline.o ${objects}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden emberline.o
  DEPENDS recorder_objects host_objects collector_objects emberline_schema ${objects} ${gather}
  COMMAND_EXPAND_LISTS)
add_library(emberline_agent_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/emberline.o)
target_link_libraries(emberline_agent_static INTERFACE ${libraries})
set_target_properties(emberline_agent_static PROPERTIES EXPORT_NAME agent_static)
# So that the heap's shim, even if it is only preloaded, finds the program's own agent.
set(heap_exports allocated_ begin_ filter_ forget_ mapped_ mapping_at_ protected_ recall_ stamp_ unmapped_)
list(TRANSFORM heap_exports PREPEND --export-dynamic-symbol=ember_heap_)
list(JOIN heap_exports "," heap_exports)
target_link_options(emberline_agent_static INTERFACE LINKER:${heap_exports})

foreach(library agent agent_static)
  add_library(emberline::${library} ALIAS emberline_${library})
  set_target_properties(emberline_${library} PROPERTIES
    OUTPUT_NAME emberline LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  target_include_directories(emberline_${library} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_directories(emberline_${library} PRIVATE ${ZSTD_LIBRARY_DIRS} ${PROTOBUF_C_LIBRARY_DIRS})
  # Keeps the agent in the link when only a library, or code that LTO has yet to emit, calls the hooks.
  target_link_options(emberline_${library} INTERFACE LINKER:--undefined=ember_start)
endforeach()

add_library(emberline_heap SHARED elf/dynamic.c shims/heap.c shims/malloc.c shims/mmap.c shims/new.c shims/redirect.c)
target_link_libraries(emberline_heap PRIVATE emberline_agent)
target_link_options(emberline_heap PRIVATE LINKER:-z,now,-z,nodelete,-z,separate-code
  INTERFACE LINKER:--undefined=malloc)
set_target_properties(emberline_heap PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 INSTALL_RPATH $ORIGIN)

add_library(emberline_copies STATIC shims/copies.c)
set(wrapped memcpy memmove memset memcmp bcmp __memcpy_chk __memmove_chk __memset_chk)
list(TRANSFORM wrapped PREPEND --wrap=)
list(JOIN wrapped "," wrapped)
# The second is for calls that LTO has yet to emit.
set(copies_options ${wrapped},--undefined=__wrap_memcpy)
target_link_options(emberline_copies INTERFACE LINKER:${copies_options})

add_library(emberline_targets INTERFACE)
add_library(emberline::targets ALIAS emberline_targets)
set_target_properties(emberline_targets PROPERTIES EXPORT_NAME targets)
set(coverage -fsanitize-coverage=func,inline-bool-flag,indirect-calls)
target_compile_options(emberline_targets INTERFACE
  "$<$<OR:$<COMPILE_LANG_AND_ID:C,Clang>,$<COMPILE_LANG_AND_ID:CXX,Clang>>:${coverage}>")

foreach(shim heap copies)
  add_library(emberline::${shim} ALIAS emberline_${shim})
  set_target_properties(emberline_${shim} PROPERTIES
    OUTPUT_NAME emberline-${shim} EXPORT_NAME ${shim} POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  target_include_directories(emberline_${shim} PRIVATE . include)
  # A sanitizer calls malloc before it is ready for instrumented code.
  target_compile_options(emberline_${shim} PRIVATE -O2 -fno-plt -fno-exceptions -fno-builtin ${no_runtime} -fasynchronous-unwind-tables)
endforeach()
include(packaging/emberline-instrument.cmake)

if(EMBERLINE_EXAMPLES)
  add_subdirectory(examples)
endif()

include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME agent-dev)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/emberline)
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
function(install_pc pc_name pc_libs)
  set(pc_cflags ${ARGN})
  configure_file(packaging/emberline.pc.in ${pc_name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${pc_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
# glibc has empty hooks of its own, so the linker is made to keep the agent wherever it is listed.
install_pc(emberline [[-Wl,-rpath,${libdir} -Wl,--push-state,--no-as-needed,-lemberline,--pop-state]])
install_pc(emberline-static "-Wl,--undefined=ember_start,${heap_exports} -l:libemberline.a -lprotobuf-c -lzstd")
install_pc(emberline-heap [[-Wl,-rpath,${libdir} -Wl,--push-state,--no-as-needed,-lemberline-heap,--pop-state]])
install_pc(emberline-targets -fno-sanitize-link-runtime ${coverage})
install_pc(emberline-copies "-Wl,${copies_options} -lemberline-copies")
write_basic_package_version_file(emberline-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS emberline_agent emberline_agent_static emberline_heap emberline_copies emberline_targets
  EXPORT emberline-targets
  LIBRARY COMPONENT agent NAMELINK_COMPONENT agent-dev)
install(EXPORT emberline-targets NAMESPACE emberline:: DESTINATION ${package_dir})
install(FILES include/emberline.h TYPE INCLUDE)
install(FILES packaging/emberline-config.cmake packaging/emberline-instrument.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/emberline-config-version.cmake DESTINATION ${package_dir})
