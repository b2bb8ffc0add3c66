#include "api/routes.h"

#include "api/pyroscope/endpoints.h"
#include "api/v1/endpoints.h"
#include "api/v1/probe_request.h"
#include "base/embed.h"

EMBED_TEXT(embedded_openapi, SCHEMA_DIR "/openapi.yaml");
EMBED_TEXT(embedded_page, WEB_DIR "/index.html");
EMBED_TEXT(embedded_script, WEB_DIR "/app.js");
EMBED_TEXT(embedded_style, WEB_DIR "/app.css");
EMBED_TEXT(embedded_icon, WEB_DIR "/favicon.svg");

#define API "/api/v1"
#define SCOPE "service metric from until match"
#define SELECTION SCOPE " format"
#define BASE_SIDE "base_service base_from base_until base_match basis per"
#define FLAME_GRAPH "max_nodes invert fold zoom skip_callees max_callees search"

const struct route api_routes[] = {
    {API "/profiles", "service labels from until shift metric unit rate aggregation binary format",
     .write = api_profiles},
    {API "/services", "service from until match format", .read = api_services, .is_cheap = true},
    {API "/services/", "format", .argument = "{service}", .write = api_services_delete, .deletes = true,
     .needs_admin = true},
    {API "/labels", SELECTION, .read = api_labels, .is_cheap = true},
    {API "/labels/", SELECTION, .argument = "{name}", .read = api_labels, .is_cheap = true},
    {API "/flamegraph", SELECTION " " FLAME_GRAPH, .read = api_flamegraph},
    {API "/top", SELECTION " limit sort search", .read = api_top},
    {API "/function", SELECTION " name", .read = api_function},
    {API "/timeline", SELECTION " step by function process_time", .read = api_timeline},
    {API "/latency", SELECTION " function", .read = api_latency},
    {API "/values", SELECTION " site function limit max_sites", .read = api_values},
    {API "/compare", SELECTION " " BASE_SIDE " limit fail_above", .read = api_compare},
    {API "/compare/flamegraph", SCOPE " " BASE_SIDE " " FLAME_GRAPH, .read = api_compare_flamegraph},
    {API "/compare/values",
     SCOPE " base_service base_from base_until base_match basis function limit max_sites",
     .read = api_compare_values},
    {API "/deploys", "service from until match limit format", .read = api_deploys},
    {API "/outliers", SELECTION " by limit", .read = api_outliers},
    {API "/overhead", "service from until match format", .read = api_overhead},
    {API "/export", SELECTION " module invert fold search", .formats = EXPORT_FORMATS, .read = api_export},
    {API "/symbols", "format", .read = api_symbols},
    {API "/symbols", "name supplement_at format", .write = api_symbols_add, .spools = true},
    /* A sender asks whether the server has a build's debug file before it sends one. */
    {API "/symbols/", "at_least format", .argument = "{build_id}", .read = api_symbols, .is_cheap = true,
     .for_senders = true},
    {API "/probes", "service limit format", .read = api_probes, .is_cheap = true},
    {API "/probes", PROBE_FIELDS " format", .write = api_probes_add, .needs_admin = true},
    {API "/probes", "id format", .write = api_probes_delete, .deletes = true, .needs_admin = true},
    {API "/probes/", "format", .argument = "{id}", .write = api_probes_delete, .deletes = true,
     .needs_admin = true},
    {API "/openapi.yaml", "", .text = embedded_openapi, .media_type = "application/yaml"},
    {"/healthz", "", .read = api_health, .is_public = true, .is_scrape = true},
    {"/metrics", "", .read = api_metrics, .is_scrape = true},

    {"/ingest", .write = pyroscope_ingest, .pyroscope = true},
    {"/pyroscope/ingest", .write = pyroscope_ingest, .pyroscope = true},
    {"/push.v1.PusherService/Push", .write = pyroscope_push, .pyroscope = true},
    {"/querier.v1.QuerierService/", .argument = "{method}", .read = pyroscope_query, .pyroscope = true},

    {"/", .text = embedded_page, .media_type = "text/html; charset=utf-8"},
    {"/app.js", .text = embedded_script, .media_type = "text/javascript; charset=utf-8"},
    {"/app.css", .text = embedded_style, .media_type = "text/css; charset=utf-8"},
    {"/favicon.svg", .text = embedded_icon, .media_type = "image/svg+xml"},
    {0},
};
