# The targets' paths are relative to this folder, so /lib/cmake must be seen as the /usr/lib/cmake that it is.
get_filename_component(_emberline_dir "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${_emberline_dir}/emberline-targets.cmake")
include("${_emberline_dir}/emberline-instrument.cmake")
unset(_emberline_dir)
