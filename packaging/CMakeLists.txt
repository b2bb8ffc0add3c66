# The service, the manual, and the packages that `cpack` makes of the components server, agent, agent-dev and
# planner.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME server)
set(doc ${CMAKE_INSTALL_DATAROOTDIR}/doc/emberline-server)
install(FILES emberline.service DESTINATION lib/systemd/system)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE DESTINATION ${doc})
install(DIRECTORY ../docs DESTINATION ${doc})
# The dashboard has these packages bundled in.
foreach(licence preact/LICENSE uplot/LICENSE valibot/LICENSE.md)
  cmake_path(GET licence PARENT_PATH package)
  install(FILES ${PROJECT_BINARY_DIR}/web/stage/node_modules/${licence} DESTINATION ${doc}/bundled RENAME ${package}.txt)
endforeach()

find_program(HELP2MAN help2man)
if(NOT HELP2MAN OR NOT EMBERLINE_AGENT)
  message(STATUS "Without help2man and the agent, there will be no man pages and no packages")
  return()
endif()

# Each page is its program's --help, with the sections of man/NAME.h2m added.
function(add_man_page name program help_option)
  set(sections ${CMAKE_CURRENT_SOURCE_DIR}/man/${name}.h2m)
  add_custom_command(
    OUTPUT ${name}.1
    COMMAND ${CMAKE_COMMAND} -E chdir ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
      ${HELP2MAN} --no-info --locale=C.UTF-8 --version-string=${PROJECT_VERSION} "--source=Emberline ${PROJECT_VERSION}"
      --include=${sections} --help-option=${help_option} --output=${CMAKE_CURRENT_BINARY_DIR}/${name}.1 ./${program}
    DEPENDS emberline_server ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${program} ${sections}
    VERBATIM)
  target_sources(emberline_man_pages PRIVATE ${name}.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endfunction()

add_custom_target(emberline_man_pages ALL)
add_man_page(emberline emberline --help)
add_man_page(emberline-query emberline-query --help)
foreach(command serve tokens run attach upload symbols backup check migrate)
  add_man_page(emberline-${command} emberline "${command} --help")
endforeach()

set(CPACK_PACKAGE_CONTACT "The Emberline authors <packages@emberline.invalid>" CACHE STRING "The packages' maintainer")
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME emberline-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_COMPONENTS_ALL server agent agent-dev)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(debian ${CMAKE_CURRENT_SOURCE_DIR}/debian)
set(same_agent "emberline-agent (= ${PROJECT_VERSION})")
set(CPACK_PRE_BUILD_SCRIPTS ${debian}/stage.cmake)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

# dpkg-shlibdeps goes by symbols, and cannot see which SQL the server uses.
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS "${same_agent}, curl, libsqlite3-0 (>= 3.37)")
set(CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA ${debian}/server/postinst ${debian}/server/prerm ${debian}/server/postrm)
set(CPACK_DEBIAN_SERVER_DESCRIPTION [[
The server and its dashboard, with a systemd unit that is not enabled; and the
commands that profile a program, upload files and query a server.]])

# The agent loads libcurl with dlopen, which dpkg-shlibdeps cannot see.
set(CPACK_DEBIAN_AGENT_PACKAGE_DEPENDS libcurl4)
set(CPACK_DEBIAN_AGENT_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_AGENT_PACKAGE_CONTROL_EXTRA ${debian}/agent/postinst ${debian}/agent/postrm ${debian}/agent/triggers)
set(CPACK_DEBIAN_AGENT_DESCRIPTION [[
The library that is linked into a program, or preloaded, to sample its time and
count its calls.]])

# The static library needs the other two.
set(CPACK_DEBIAN_AGENT-DEV_PACKAGE_DEPENDS "${same_agent}, libprotobuf-c-dev, libzstd-dev")
set(CPACK_DEBIAN_AGENT-DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_AGENT-DEV_DESCRIPTION [[
The agent's header and static library, with its pkg-config modules and CMake
package.]])

# Apart, so that a machine that counts no calls needs neither Zydis nor libdw.
if(TARGET emberline_planner)
  list(APPEND CPACK_COMPONENTS_ALL planner)
  string(APPEND CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS ", emberline-planner (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_AGENT_PACKAGE_RECOMMENDS emberline-planner)
  set(CPACK_DEBIAN_PLANNER_PACKAGE_DEPENDS ${same_agent})
  set(CPACK_DEBIAN_PLANNER_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PLANNER_DESCRIPTION [[
The library that works out how to patch a function, so that its calls can be
counted with no rebuild.]])
endif()

include(CPack)
