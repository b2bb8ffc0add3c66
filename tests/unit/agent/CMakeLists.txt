foreach(module batch byte_sampler config expression governor_policy labels latency mappings summary symtab table trie)
  emberline_unit_test(agent_${module} SOURCES ${module}.c LIBRARIES agent_objects $<TARGET_OBJECTS:emberline_schema> m)
endforeach()
