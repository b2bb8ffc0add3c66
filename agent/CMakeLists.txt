pkg_check_modules(ZSTD REQUIRED libzstd)
# Only their headers: xxHash is inlined, and libcurl is loaded when it is needed.
pkg_check_modules(AGENT_HEADERS REQUIRED libxxhash libcurl)
set(libraries protobuf-c zstd)

# What a CPU timer's handler runs. It reads the host's stack wherever a sanitizer has poisoned it, and may
# have interrupted the sanitizer's own runtime.
set(handler_sources
  base/event.c record/budget.c sample/cancellation.c sample/cpu_timer.c sample/sample.c sample/sampler.c unwind/cfi.c unwind/expression.c unwind/images.c
  unwind/machine_aarch64.c unwind/machine_x86_64.c unwind/rows.c unwind/view.c unwind/walk.c
  sleds/doubt.c sleds/sleds.c)
set_source_files_properties(${handler_sources} PROPERTIES COMPILE_OPTIONS -fno-sanitize=address,thread)
# A sled's hook runs with the host's arguments or results in the vector registers.
set_source_files_properties(sleds/hooks.c PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-mgeneral-regs-only")

add_library(agent_objects OBJECT
  ${handler_sources} agent.c config.c crew.c farewell.c
  base/dynamic.c base/fork_fence.c base/maps.c base/notice.c
  heap/hooks.c heap/live.c heap/mappings.c heap/meter.c heap/pace.c heap/pieces.c
  record/arena.c record/binding.c record/calls.c record/code.c record/hooks.c record/labels.c record/latency.c record/member.c
  record/node.c record/recorder.c record/roster.c record/stack.c record/summary.c record/thread.c record/trie.c
  record/targets.c record/values.c
  report/batch.c report/encode.c report/folder.c report/harvest.c report/http.c report/libcurl.c report/modules.c
  report/outbox.c report/overhead.c report/relay_client.c report/reporter.c report/symtab.c report/table.c
  report/debug_offer.c report/files.c report/holdings.c report/tally.c report/watch.c
  sample/tasks.c sample/wall.c
  sleds/choice.c sleds/governor.c sleds/hooks.c sleds/machine_aarch64.c sleds/machine_x86_64.c sleds/patch.c
  wrap/exits.c wrap/forks.c wrap/loads.c wrap/next.c wrap/privileges.c wrap/threads.c wrap/unloads.c)
set_target_properties(agent_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(agent_objects PUBLIC . include ../schema)
target_include_directories(agent_objects SYSTEM PUBLIC ${ZSTD_INCLUDE_DIRS} ${AGENT_HEADERS_INCLUDE_DIRS})
# Optimised even in a host's debug build. With no PLT, no hook ever calls into the dynamic loader.
target_compile_options(agent_objects PRIVATE -O2 -fno-plt)
target_link_libraries(agent_objects PUBLIC emberline_schema ${libraries})
target_link_directories(agent_objects PUBLIC ${ZSTD_LIBRARY_DIRS} ${PROTOBUF_C_LIBRARY_DIRS})
set(objects $<TARGET_OBJECTS:agent_objects> $<TARGET_OBJECTS:emberline_schema>)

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
  DEPENDS agent_objects emberline_schema ${objects} ${gather}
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

add_library(emberline_heap SHARED base/dynamic.c shims/heap.c shims/malloc.c shims/mmap.c shims/new.c shims/redirect.c)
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
  target_compile_options(emberline_${shim} PRIVATE -O2 -fno-plt -fno-builtin -fno-sanitize=all -fasynchronous-unwind-tables)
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
