foreach(module filter probe)
  emberline_unit_test(agent_${module} SOURCES ${module}.c LIBRARIES agent_parts)
endforeach()
foreach(module batch byte_sampler config expression governor_policy labels latency mappings summary symtab table
    thread_profile trie upload_queue)
  emberline_unit_test(agent_${module} SOURCES ${module}.c LIBRARIES agent_parts m)
endforeach()
target_link_options(agent_thread_profile PRIVATE LINKER:--wrap=malloc)
emberline_unit_test(agent_target SOURCES target.c LIBRARIES agent_injector)
