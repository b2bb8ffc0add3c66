foreach(module batch choice config expression labels latency mappings meter summary symtab table trie)
  emberline_unit_test(agent_${module} SOURCES ${module}.c LIBRARIES agent_objects $<TARGET_OBJECTS:emberline_schema> m)
endforeach()
