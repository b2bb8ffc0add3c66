add_executable(emberline-demo shop.c)
emberline_instrument(emberline-demo)
target_link_libraries(emberline-demo PRIVATE Threads::Threads)
