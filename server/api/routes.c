#include "api/routes.h"

#include <string.h>

#include "base/embed.h"
#include "http/tokens.h"

EMBED_TEXT(embedded_openapi, SCHEMA_DIR "/openapi.yaml");
EMBED_TEXT(embedded_page, WEB_DIR "/index.html");
EMBED_TEXT(embedded_script, WEB_DIR "/app.js");
EMBED_TEXT(embedded_style, WEB_DIR "/app.css");
EMBED_TEXT(embedded_icon, WEB_DIR "/favicon.svg");

#define API "/api/v1"
#define SCOPE "service metric from until match"
#define SELECTION SCOPE " format"
#define BASE_SIDE "base_service base_from base_until base_match basis per"
#define DRAWING "max_nodes invert fold zoom skip_callees max_callees search"

static const struct route routes[] = {
    {API "/profiles", "service labels from until shift metric unit rate aggregation binary format",
     .write = api_profiles},
    {API "/services", "service from until match format", .read = api_services, .is_cheap = true},
    {API "/services/", "format", .argument = "{service}", .write = api_services_delete, .deletes = true},
    {API "/labels", SELECTION, .read = api_labels, .is_cheap = true},
    {API "/labels/", SELECTION, .argument = "{name}", .read = api_labels, .is_cheap = true},
    {API "/flamegraph", SELECTION " " DRAWING, .read = api_flamegraph},
    {API "/top", SELECTION " limit sort search", .read = api_top},
    {API "/function", SELECTION " name", .read = api_function},
    {API "/timeline", SELECTION " step by function process_time", .read = api_timeline},
    {API "/latency", SELECTION " function", .read = api_latency},
    {API "/values", SELECTION " site function limit max_sites", .read = api_values},
    {API "/compare", SELECTION " " BASE_SIDE " limit fail_above", .read = api_compare},
    {API "/compare/flamegraph", SCOPE " " BASE_SIDE " " DRAWING, .read = api_compare_flamegraph},
    {API "/deploys", "service from until match limit format", .read = api_deploys},
    {API "/outliers", SELECTION " by limit", .read = api_outliers},
    {API "/overhead", "service from until match format", .read = api_overhead},
    {API "/export", SELECTION " module invert fold search", .formats = EXPORT_FORMATS, .read = api_export},
    {API "/symbols", "format", .read = api_symbols},
    {API "/symbols", "name supplement_at format", .write = api_symbols_add, .spools = true},
    {API "/symbols/", "at_least format", .argument = "{build_id}", .read = api_symbols, .is_cheap = true},
    {API "/openapi.yaml", "", .text = embedded_openapi, .media_type = "application/yaml"},
    {"/healthz", "", .read = api_health, .is_scrape = true},
    {"/metrics", "", .read = api_metrics, .is_scrape = true},

    {"/ingest", .write = pyroscope_ingest, .pyroscope = true},
    {"/pyroscope/ingest", .write = pyroscope_ingest, .pyroscope = true},
    {"/push.v1.PusherService/Push", .write = pyroscope_push, .pyroscope = true},
    {"/querier.v1.QuerierService/", .argument = "{method}", .read = pyroscope_query, .pyroscope = true},

    {"/", .text = embedded_page, .media_type = "text/html; charset=utf-8"},
    {"/app.js", .text = embedded_script, .media_type = "text/javascript; charset=utf-8"},
    {"/app.css", .text = embedded_style, .media_type = "text/css; charset=utf-8"},
    {"/favicon.svg", .text = embedded_icon, .media_type = "image/svg+xml"},
};

static bool is_also_written(const struct route *route)
{
    return route + 1 < routes + G_N_ELEMENTS(routes) && strcmp(route[0].path, route[1].path) == 0;
}

static const struct route *match_path(struct request *request)
{
    for (const struct route *route = routes; route < routes + G_N_ELEMENTS(routes); route++) {
        if (!g_str_has_prefix(request->path, route->path))
            continue;
        const char *rest = request->path + strlen(route->path);
        if ((route->argument != NULL) == (*rest != '\0')) {
            request->path_argument = *rest ? rest : NULL;
            return route;
        }
    }
    return NULL;
}

static bool fail_no_route(struct request *request, GError **error)
{
    GString *known = arena_string(&request->arena);
    for (const struct route *route = routes; route < routes + G_N_ELEMENTS(routes); route++)
        if (route->parameters && !is_also_written(route))
            g_string_append_printf(known, "%s%s%s", known->len ? ", " : "", route->path,
                                   route->argument ? route->argument : "");
    return FAIL(error, FAILURE_NOT_FOUND, "there is nothing at %s; the endpoints are: %s", request->path,
                known->str);
}

static bool is_posted(const struct route *route)
{
    return route->write || route->pyroscope;
}

bool route_is_public(const struct route *route)
{
    return route->text || route->read == api_health;
}

unsigned route_roles(const struct route *route, const char *method)
{
    if (route_is_public(route))
        return 0;
    if (strcmp(method, "DELETE") == 0)
        return ROLE_ADMIN;
    /* A sender asks whether the server has a build's debug file before it sends one. */
    if (route->read == api_symbols && route->argument)
        return ROLE_READ | ROLE_WRITE;
    return route->write ? ROLE_WRITE : ROLE_READ;
}

const char *route_methods(const struct route *route)
{
    if (route->deletes)
        return "DELETE";
    return is_posted(route) ? "POST" : is_also_written(route) ? "GET, HEAD, POST" : "GET, HEAD";
}

bool route_find(struct request *request, const char *method, const struct route **out, GError **error)
{
    const struct route *route = *out = match_path(request);
    if (!route)
        return fail_no_route(request, error);
    if (is_also_written(route) && strcmp(method, "POST") == 0)
        route = ++*out;
    if (is_posted(route) ? strcmp(method, route_methods(route)) != 0
                         : strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return FAIL(error, FAILURE_METHOD, "%s takes only %s", request->path, route_methods(route));
    if (!route->parameters)
        return true;

    int format = 0;
    if (!request_check_parameters(request, route->parameters, error) ||
        !request_choice(request, "format", route->formats ? route->formats : "json text", &format, error))
        return false;
    request->as_text = !route->formats && format == 1;
    request->media_type = request->as_text ? MEDIA_TEXT : MEDIA_JSON;
    return true;
}
