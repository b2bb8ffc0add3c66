#include "http/access.h"

#include <arpa/inet.h>
#include <string.h>

bool access_is_loopback(const char *name)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, name, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, name, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6) || (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET);
    const char *dot = strrchr(name, '.');
    return g_ascii_strcasecmp(dot ? dot + 1 : name, "localhost") == 0;
}

static bool host_is_loopback(const char *host)
{
    bool bracketed = *host == '[';
    g_autofree char *name = g_strndup(host + bracketed, strcspn(host + bracketed, bracketed ? "]" : ":"));
    return access_is_loopback(name);
}

static bool is_own_origin(const char *origin, const char *host)
{
    const char *authority = strstr(origin, "://");
    return host && authority && g_ascii_strcasecmp(authority + strlen("://"), host) == 0;
}

static bool is_public_origin(const char *public_url, const char *origin)
{
    return public_url && origin && strstr(origin, "://") &&
           g_ascii_strncasecmp(public_url, origin, strlen(origin)) == 0 &&
           strchr("/", public_url[strlen(origin)]);
}

static bool is_public_host(const char *public_url, const char *host)
{
    const char *authority = public_url ? strstr(public_url, "://") + strlen("://") : NULL;
    return authority && host && strcspn(authority, "/") == strlen(host) &&
           g_ascii_strncasecmp(authority, host, strlen(host)) == 0;
}

/* What shows that a proxy has passed the request on, or NULL. */
static const char *sign_of_proxy(const struct access *access, struct request *request)
{
    static const char *const headers[] = {"Forwarded",         "X-Forwarded-For", "X-Forwarded-Host",
                                          "X-Forwarded-Proto", "X-Real-IP",       "Via"};
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        if (request_header(request, headers[i]))
            return arena_printf(&request->arena, "it has the header %s", headers[i]);
    /* By default nginx adds none of those. No client of HTTP/1.0 has a reason to say "close" itself. */
    const char *connection = request_header(request, "Connection"), *host = request_header(request, "Host");
    if (request->is_http_1_0 && connection && g_ascii_strcasecmp(connection, "close") == 0)
        return "it is in HTTP/1.0, as nginx sends it";
    return (host && !host_is_loopback(host)) ||
                   is_public_origin(access->public_url, request_header(request, "Origin"))
               ? "it is for the address of --public-url"
               : NULL;
}

/* The Host may be at any port, so that tunnels work. A page that has pointed its own name at this server has
 * no token, so with tokens none of this is needed. */
static bool check_is_local(const struct access *access, struct request *request, bool is_open, GError **error)
{
    const char *host = request_header(request, "Host");
    if (host && !host_is_loopback(host) && !is_public_host(access->public_url, host))
        return FAIL(error, FAILURE_FORBIDDEN,
                    "this server listens on loopback and does not answer to the Host \"%s\"; use 127.0.0.1 "
                    "or localhost, or start it with --tokens, or with --public-url and --proxy-has-login",
                    host);
    const char *sign = is_open || access->proxy_has_login ? NULL : sign_of_proxy(access, request);
    return !sign || FAIL(error, FAILURE_FORBIDDEN,
                         "a server behind a proxy needs --tokens, or --proxy-has-login if the proxy has one; "
                         "this request was forwarded, since %s",
                         sign);
}

bool access_check(const struct access *access, struct request *request, const struct route *route,
                  const char *method, GError **error)
{
    bool is_open = route && route_is_public(route);
    if (!tokens_exist(access->tokens) && !check_is_local(access, request, is_open, error))
        return false;
    /* Browsers send an Origin for the page's own script, and a proxy may have changed the Host. */
    const char *origin = is_open ? NULL : request_header(request, "Origin");
    if (origin && !is_public_origin(access->public_url, origin) &&
        !is_own_origin(origin, request_header(request, "Host")))
        return FAIL(error, FAILURE_FORBIDDEN, "pages from the Origin \"%s\" may not use this server", origin);
    return tokens_check(access->tokens, request_header(request, "Authorization"),
                        route ? route_roles(route, method) : 0, error);
}
