#include "http/route.h"

#include <string.h>

#include "http/tokens.h"

static bool next_has_same_path(const struct route *route)
{
    return route[1].path && strcmp(route[0].path, route[1].path) == 0;
}

static const struct route *match_path(const struct route *routes, struct request *request)
{
    for (const struct route *route = routes; route->path; route++) {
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

static bool fail_no_route(const struct route *routes, struct request *request, GError **error)
{
    GString *known = arena_string(&request->arena);
    for (const struct route *route = routes; route->path; route++)
        if (route->parameters && !next_has_same_path(route))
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
    return route->text || route->is_public;
}

unsigned route_roles(const struct route *route, const char *method)
{
    if (route_is_public(route))
        return 0;
    if (route->needs_admin || strcmp(method, "DELETE") == 0)
        return ROLE_ADMIN;
    if (route->for_senders)
        return ROLE_READ | ROLE_WRITE;
    return route->write ? ROLE_WRITE : ROLE_READ;
}

static const char *own_methods(const struct route *route)
{
    return route->deletes ? "DELETE" : is_posted(route) ? "POST" : "GET, HEAD";
}

static bool takes_method(const struct route *route, const char *method)
{
    return is_posted(route) ? strcmp(method, own_methods(route)) == 0
                            : strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
}

const char *route_methods(struct arena *arena, const struct route *route)
{
    GString *methods = g_string_append(arena_string(arena), own_methods(route));
    while (next_has_same_path(route))
        g_string_append_printf(methods, ", %s", own_methods(++route));
    return methods->str;
}

bool route_find(const struct route *routes, struct request *request, const char *method,
                const struct route **out, GError **error)
{
    const struct route *route = *out = match_path(routes, request);
    if (!route)
        return fail_no_route(routes, request, error);
    while (!takes_method(route, method) && next_has_same_path(route))
        route++;
    if (!takes_method(route, method))
        return FAIL(error, FAILURE_METHOD, "%s takes only %s", request->path,
                    route_methods(&request->arena, *out));
    *out = route;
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
