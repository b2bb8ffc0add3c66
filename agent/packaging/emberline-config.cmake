include(${CMAKE_CURRENT_LIST_DIR}/emberline-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/emberline-instrument.cmake)
