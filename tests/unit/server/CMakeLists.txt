foreach(module amount block folded labels levels matchers namesakes noise page paths sizes symbol text times varint vector version)
  emberline_unit_test(server_${module} SOURCES ${module}_test.c LIBRARIES emberline_core)
endforeach()
