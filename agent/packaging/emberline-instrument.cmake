# emberline_instrument(TARGET [STATIC] [SLEDS] [EXCLUDE dir...])
#
# Counts the calls in TARGET's C and C++ sources, and links it with the agent. STATIC takes the
# static library, whose hooks are quicker to call; a process must hold only one copy of the agent.
#
# gcc instruments functions before it inlines them, so it is told to skip the system's headers and
# the EXCLUDE folders. clang has no such list, and instruments only what is left after inlining.
# SLEDS has clang leave XRay sleds instead, whose cost the agent holds to a budget; gcc has none.
function(emberline_instrument target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;SLEDS" "" "EXCLUDE")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "emberline_instrument: unexpected ${arg_UNPARSED_ARGUMENTS}")
  endif()

  set(skipped /usr/include /usr/lib/gcc ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  foreach(folder IN LISTS arg_EXCLUDE)
    get_filename_component(folder "${folder}" ABSOLUTE)
    string(REPLACE "," "\\," folder "${folder}")
    list(APPEND skipped "${folder}/")
  endforeach()
  list(REMOVE_DUPLICATES skipped)
  list(JOIN skipped "," skipped)

  set(for_clang -finstrument-functions-after-inlining)
  if(arg_SLEDS)
    set(for_clang -fxray-instrument -fxray-instruction-threshold=1)
  endif()

  foreach(language C CXX)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANG_AND_ID:${language},GNU>:-finstrument-functions>"
      "$<$<COMPILE_LANG_AND_ID:${language},GNU>:-finstrument-functions-exclude-file-list=${skipped}>"
      "$<$<COMPILE_LANG_AND_ID:${language},Clang>:${for_clang}>")
  endforeach()

  # Properties, because target_link_libraries refuses to mix its plain and keyword forms.
  set(agent emberline::agent)
  if(arg_STATIC)
    set(agent emberline::agent_static)
  endif()
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${agent})
  get_target_property(type ${target} TYPE)
  if(type MATCHES "^(STATIC|OBJECT)_LIBRARY$")
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${agent})
  endif()
endfunction()
