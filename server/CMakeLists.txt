pkg_check_modules(SERVER_LIBRARIES REQUIRED IMPORTED_TARGET
  glib-2.0>=2.68 gnutls json-c libcurl libdw libelf libisal libmicrohttpd>=0.9.71 libpcre2-8 libseccomp libxxhash
  libzstd sqlite3>=3.37)
find_library(IBERTY_LIBRARY iberty REQUIRED)

set(schema ${PROJECT_SOURCE_DIR}/schema)
set(web ${PROJECT_BINARY_DIR}/web/dist)

# The server reads upload.proto with the large columns of Latencies declared as bytes, which is the same on
# the wire. They are most of an upload's numbers, and it has faster ways with them (see docs/storage.md).
file(READ ${schema}/upload.proto proto)
string(REGEX REPLACE "repeated uint(32|64) (timed = 2|max_ns = 3|bucket = 5|weight = 6)" "repeated bytes \\2"
  proto "${proto}")
file(CONFIGURE OUTPUT upload.proto CONTENT "${proto}" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema}/upload.proto)
add_custom_command(
  OUTPUT upload.pb-c.c upload.pb-c.h
  COMMAND ${PROTOC_C} --c_out=. upload.proto
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/upload.proto)
add_custom_command(
  OUTPUT pyroscope.pb-c.c pyroscope.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${schema} --c_out=. pyroscope.proto
  DEPENDS ${schema}/pyroscope.proto)

# Everything below http/, which is what the unit tests and the benchmark link.
add_library(emberline_core STATIC
  base/allowance.c base/amount.c base/arena.c base/files.c base/intern.c base/json.c base/slots.c base/text.c base/times.c base/varint.c
  base/log.c base/output.c base/sizes.c base/sort.c base/workers.c base/zstd_contexts.c
  compare/all_clear.c compare/blame.c compare/changes.c compare/comparison.c compare/difference.c compare/edges.c
  compare/gate.c compare/hidden.c compare/latency_shifts.c compare/ledger.c compare/library.c compare/noise.c compare/patterns.c
  compare/ranking.c compare/renames.c compare/runs.c compare/slices.c compare/value_shifts.c compare/verdict.c
  debug/block.c debug/cache.c debug/child.c debug/elf_file.c debug/index.c debug/indexer.c debug/library.c
  debug/locate.c debug/origins.c debug/read_dwarf.c debug/read_symtab.c debug/resolver.c debug/sandbox.c
  debug/sections.c debug/tables.c debug/unit.c debug/xray_map.c
  deploy/deploys.c deploy/history.c deploy/lineage.c deploy/presence.c deploy/succession.c deploy/version.c
  formats/art.c formats/art_file.c formats/java_name.c formats/timings.c
  formats/budget.c
  formats/folded.c
  formats/folded_write.c
  formats/foreign.c
  formats/gperftools.c formats/gperftools_maps.c
  formats/gzip.c
  formats/import.c
  formats/lines.c
  formats/llvm_sample_write.c
  formats/mapping.c
  formats/native.c
  formats/perf.c formats/perf_line.c
  formats/pprof.c formats/pprof_file.c formats/pprof_labels.c formats/pprof_metrics.c
  formats/pprof_scale.c formats/pprof_write.c formats/speedscope_write.c formats/svg_write.c
  formats/scale.c
  formats/xray.c
  formats/zstd_frame.c
  outliers/costs.c outliers/extremes.c outliers/fleet.c outliers/levels.c outliers/mix.c outliers/outliers.c
  profile/builder.c profile/labels.c profile/matchers.c profile/memory.c profile/paths.c profile/profile.c
  profile/units.c profile/validate.c
  pyroscope/ingest.c pyroscope/levels.c pyroscope/parcel.c pyroscope/push.c pyroscope/selector.c pyroscope/types.c
  pyroscope/steps.c
  query/awaited.c query/groups.c query/readings.c
  query/catalog.c query/frames.c query/functions.c query/latency.c query/lines.c query/merge.c query/rust_name.c
  query/short_name.c query/snapshots.c query/symbol.c query/timeline.c query/top.c query/trails.c query/tree.c
  query/coverage.c query/dates.c query/focus.c query/interval.c query/shares.c query/values.c
  query/addresses.c query/advice.c query/pace.c query/path_ids.c query/process_time.c query/reshape.c query/sites.c query/uncounted.c
  query/callees.c query/namesakes.c query/search.c query/signature.c query/zoom.c
  rollup/build.c rollup/hiding.c rollup/inputs.c rollup/naming.c rollup/plan.c rollup/roller.c
  rollup/rows.c rollup/sums.c rollup/value_sum.c
  store/blob.c store/debug_files.c store/dictionary.c store/draft.c store/levels.c store/reader.c store/record.c
  store/roster.c store/scan.c store/shelf.c store/snapshot.c store/store.c store/transfer.c store/vector.c
  store/clickhouse/address.c store/clickhouse/catalog.c store/clickhouse/cluster.c store/clickhouse/debug_files.c
  store/clickhouse/drafts.c store/clickhouse/fetch.c store/clickhouse/janitor.c store/clickhouse/layout.c
  store/clickhouse/link.c store/clickhouse/manifest.c store/clickhouse/marks.c store/clickhouse/migrate.c
  store/clickhouse/rollups.c store/clickhouse/survey.c store/clickhouse/transport.c
  store/clickhouse/uploads.c store/clickhouse/writer.c
  store/sqlite/backup.c store/sqlite/db.c store/sqlite/debug_files.c store/sqlite/drafts.c store/sqlite/drop.c
  store/sqlite/file.c store/sqlite/keeper.c store/sqlite/migrate.c store/sqlite/services.c store/sqlite/stale.c
  store/sqlite/uploads.c store/sqlite/writer.c
  store/damage.c store/sqlite/check.c store/sqlite/checksum_vfs.c store/sqlite/page.c store/sqlite/rewrite.c
  store/sqlite/reindex.c store/sqlite/scrubber.c
  pyroscope.pb-c.c upload.pb-c.c)
target_include_directories(emberline_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(emberline_core SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
# Its loops over columns take about a tenth less time than at -O2.
target_compile_options(emberline_core PRIVATE $<$<CONFIG:RelWithDebInfo>:-O3>)
target_compile_definitions(emberline_core PUBLIC SCHEMA_DIR="${schema}")
target_link_libraries(emberline_core
  PUBLIC PkgConfig::PROTOBUF_C PkgConfig::SERVER_LIBRARIES ${IBERTY_LIBRARY} Threads::Threads m)

add_executable(emberline_server
  cli/backup.c cli/binaries.c cli/body.c cli/check.c cli/retry_keys.c cli/limits.c cli/links.c cli/migrate.c
  cli/client.c cli/debug_upload.c cli/main.c cli/metered_malloc.c cli/run.c cli/serve.c cli/symbols.c cli/tokens.c cli/upload.c
  http/queries.c http/api_catalog.c http/api_latency.c http/api_profiles.c http/api_symbols.c http/api_timeline.c
  http/api_top.c http/api_tree.c http/api_values.c http/guard.c http/patience.c http/tls.c http/tokens.c http/listener.c http/reply.c
  http/request.c http/routes.c http/selection.c http/server.c http/spool.c http/table.c)
target_sources(emberline_server PRIVATE
  http/api_compare.c http/api_compare_tree.c http/basis.c http/compare_text.c http/drawing.c http/estimates.c http/sides.c
  http/api_delete.c http/api_deploys.c http/api_export.c http/api_overhead.c http/health.c http/metrics.c
  http/api_outliers.c http/grouping.c http/rates.c
  http/body.c http/pyroscope_catalog.c http/pyroscope_push.c http/pyroscope_query.c http/pyroscope_select.c
  run/child.c run/courier.c run/debug_sender.c run/folder.c run/inlet.c run/launch.c run/obstacle.c
  run/preload.c run/say.c run/settings.c run/witness.c)
set_target_properties(emberline_server PROPERTIES OUTPUT_NAME emberline)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(emberline_server PRIVATE WEB_DIR="${web}" BIN_TO_LIB="${bin_to_lib}")
target_include_directories(emberline_server PRIVATE ${schema})
target_link_libraries(emberline_server PRIVATE emberline_core)
add_dependencies(emberline_server emberline_web)

# The assembler reads these (base/embed.h), so the compiler's own dependency lists miss them.
file(GLOB migrations CONFIGURE_DEPENDS ${schema}/migrations/*.sql)
set_property(SOURCE store/sqlite/migrate.c PROPERTY OBJECT_DEPENDS ${migrations})
file(GLOB migrations CONFIGURE_DEPENDS ${schema}/clickhouse/*.sql)
set_property(SOURCE store/clickhouse/migrate.c PROPERTY OBJECT_DEPENDS ${migrations})
set_property(SOURCE http/routes.c PROPERTY OBJECT_DEPENDS
  ${schema}/openapi.yaml ${web}/index.html ${web}/app.js ${web}/app.css ${web}/favicon.svg)
set_property(SOURCE http/api_export.c PROPERTY OBJECT_DEPENDS ${web}/svg.js ${web}/svg.css)

configure_file(emberline-query ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/emberline-query COPYONLY)
install(TARGETS emberline_server COMPONENT server)
install(PROGRAMS emberline-query TYPE BIN COMPONENT server)
