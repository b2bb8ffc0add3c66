foreach(demo emberline-demo emberline-demo-next)
  add_executable(${demo} shop.c)
  # Its functions stand for ones that would be too large to inline. The agent is for its scopes and values.
  target_compile_options(${demo} PRIVATE -fno-inline -fno-optimize-sibling-calls)
  target_link_libraries(${demo} PRIVATE emberline::agent Threads::Threads)
endforeach()
target_compile_definitions(emberline-demo-next PRIVATE NEXT_VERSION)
