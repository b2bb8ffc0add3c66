# Bundles the dashboard into web/dist of the build folder, for the server to embed.
#
# Packages are installed, and the sources copied, under the build folder. The checkout is only read, so
# any number of builds can share it, and whatever is in its own node_modules cannot reach the bundle.
find_program(NODE NAMES node nodejs REQUIRED)
find_program(NPM npm REQUIRED)

set(stage ${CMAKE_CURRENT_BINARY_DIR}/stage)
set(dist ${PROJECT_BINARY_DIR}/web/dist)
set(outputs ${dist}/index.html ${dist}/app.js ${dist}/app.css ${dist}/favicon.svg ${dist}/svg.js ${dist}/svg.css)
set(manifests ${CMAKE_CURRENT_SOURCE_DIR}/package.json ${CMAKE_CURRENT_SOURCE_DIR}/package-lock.json)
set(openapi ${PROJECT_SOURCE_DIR}/schema/openapi.yaml)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
file(MAKE_DIRECTORY ${stage})

add_custom_command(
  OUTPUT ${stage}/installed.stamp
  COMMAND ${CMAKE_COMMAND} -E copy ${manifests} .
  # Ubuntu 22.04's Node 12 can start esbuild, but its npm would leave out the program for wanting a newer one.
  COMMAND ${CMAKE_COMMAND} -E env npm_config_node_version=18.19.0
    ${NPM} ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch installed.stamp
  DEPENDS ${manifests}
  WORKING_DIRECTORY ${stage}
  COMMENT "Installing the dashboard's packages"
  VERBATIM)

add_custom_command(
  OUTPUT ${stage}/generated/replies.js
  COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/generate.js .
  # So that Node 12 can run it.
  COMMAND node_modules/.bin/esbuild generate.js --bundle --platform=node --target=node12
    --external:openapi-typescript --outfile=generate.cjs --log-level=warning
  COMMAND ${NODE} generate.cjs ${openapi}
  DEPENDS ${stage}/installed.stamp generate.js ${openapi}
  WORKING_DIRECTORY ${stage}
  COMMENT "Generating the dashboard's decoders from openapi.yaml"
  VERBATIM)

add_custom_command(
  OUTPUT ${outputs}
  COMMAND ${CMAKE_COMMAND} -E rm -rf src
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/src src
  COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/tsconfig.json .
  COMMAND ${NPM} run --silent bundle -- --outdir=${dist}
  # esbuild leaves alone a file that would not change, which would then look out of date for ever.
  COMMAND ${CMAKE_COMMAND} -E touch_nocreate ${outputs}
  DEPENDS ${stage}/generated/replies.js ${sources} tsconfig.json
  WORKING_DIRECTORY ${stage}
  COMMENT "Bundling the dashboard"
  VERBATIM)

add_custom_target(emberline_web DEPENDS ${outputs})
