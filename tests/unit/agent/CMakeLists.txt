foreach(module filter probe)
  emberline_unit_test(agent_${module} SOURCES ${module}.c LIBRARIES agent_parts)
endforeach()
# LeakSanitizer's check at exit makes calls that the test's filters forbid.
set_tests_properties(agent_probe PROPERTIES ENVIRONMENT_MODIFICATION "ASAN_OPTIONS=string_append::detect_leaks=0")
foreach(module batch byte_sampler code_writer config expression governor_policy inference labels latency mappings missed_calls
    plans pool receipt summary symtab table thread_profile trie upload_queue)
  emberline_unit_test(agent_${module} SOURCES ${module}.c LIBRARIES agent_parts m)
endforeach()
target_link_options(agent_thread_profile PRIVATE LINKER:--wrap=malloc)
emberline_unit_test(agent_target SOURCES target.c LIBRARIES agent_injector)
emberline_unit_test(agent_loaded_code SOURCES loaded_code.c LIBRARIES agent_parts)
set(outside ${PROJECT_SOURCE_DIR}/agent/outside)
emberline_unit_test(agent_safe_open SOURCES safe_open.c ${outside}/safe_open.c LIBRARIES agent_parts)
emberline_unit_test(agent_lockdown SOURCES lockdown.c ${outside}/lockdown.c ${outside}/rights.c LIBRARIES agent_parts)
emberline_unit_test(agent_remote_files
  SOURCES remote_files.c ${outside}/remote_files.c ${outside}/errand.c ${outside}/closer.c LIBRARIES agent_parts)
emberline_unit_test(agent_name_cache SOURCES name_cache.c ${outside}/name_cache.c LIBRARIES agent_parts)
emberline_unit_test(agent_processes SOURCES processes.c ${outside}/processes.c LIBRARIES agent_parts)
emberline_unit_test(agent_listener
  SOURCES listener.c ${outside}/listener.c ${outside}/closer.c ${outside}/processes.c LIBRARIES agent_parts)
