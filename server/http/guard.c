#include "http/guard.h"

#include <arpa/inet.h>
#include <string.h>

bool guard_is_loopback(const char *name)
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
    return guard_is_loopback(name);
}

static bool is_own_origin(const char *origin, const char *host)
{
    const char *authority = strstr(origin, "://");
    return host && authority && g_ascii_strcasecmp(authority + strlen("://"), host) == 0;
}

bool guard_check(bool needs_loopback, const char *host, const char *origin, GError **error)
{
    if (needs_loopback && host && !host_is_loopback(host))
        return FAIL(error, FAILURE_FORBIDDEN,
                    "this server listens on loopback and does not answer to the Host \"%s\"; use 127.0.0.1 "
                    "or localhost, or start it with --tokens or --public-url",
                    host);
    if (origin && !is_own_origin(origin, host))
        return FAIL(error, FAILURE_FORBIDDEN, "pages from the Origin \"%s\" may not use this server", origin);
    return true;
}
