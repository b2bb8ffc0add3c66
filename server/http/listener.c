#include "http/listener.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/arena.h"
#include "http/access.h"

static bool resolve(const char *address, struct addrinfo **out, GError **error)
{
    SCOPED_ARENA(arena);
    const char *colon = strrchr(address, ':');
    if (!colon || colon == address || !g_ascii_string_to_unsigned(colon + 1, 10, 0, G_MAXUINT16, NULL, NULL))
        return FAIL(error, FAILURE_PARAMETER,
                    "write HOST:PORT, such as 127.0.0.1:4747, or 0.0.0.0:4747 for everyone");
    size_t bracketed = *address == '[' && colon[-1] == ']';
    const char *host = arena_copy(&arena, address + bracketed, colon - address - 2 * bracketed);
    int result = getaddrinfo(host, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, out);
    return result == 0 || FAIL(error, FAILURE_PARAMETER, "%s", gai_strerror(result));
}

/* Agents are usually told 127.0.0.1, so a name such as localhost is taken as IPv4 where it can be. */
static const struct addrinfo *prefer_ipv4(const struct addrinfo *addresses)
{
    for (const struct addrinfo *address = addresses; address; address = address->ai_next)
        if (address->ai_family == AF_INET)
            return address;
    return addresses;
}

/* Sets errno if it fails. */
static bool bind_and_describe(const struct addrinfo *address, struct listener *listener)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener->fd, address->ai_addr, address->ai_addrlen) != 0 ||
        listen(listener->fd, SOMAXCONN) != 0 ||
        getsockname(listener->fd, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    g_snprintf(listener->authority, sizeof listener->authority,
               address->ai_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return true;
}

static bool is_loopback(const struct addrinfo *address)
{
    char host[NI_MAXHOST];
    return getnameinfo(address->ai_addr, address->ai_addrlen, host, sizeof host, NULL, 0, NI_NUMERICHOST) ==
               0 &&
           access_is_loopback(host);
}

bool listener_open(const char *address, bool has_tokens, struct listener *out, GError **error)
{
    struct addrinfo *addresses;
    if (!resolve(address, &addresses, error))
        return FAIL_IN(error, "cannot listen on %s: ", address);

    const struct addrinfo *chosen = prefer_ipv4(addresses);
    out->on_loopback = is_loopback(chosen);
    if (!out->on_loopback && !has_tokens) {
        freeaddrinfo(addresses);
        return FAIL(error, FAILURE_PARAMETER,
                    "anyone who can reach %s could read, upload and delete profiles; run \"emberline tokens "
                    "DIR\", and add --tokens DIR",
                    address);
    }
    out->fd = socket(chosen->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool listening = out->fd >= 0 && bind_and_describe(chosen, out);
    int reason = errno;
    freeaddrinfo(addresses);
    if (listening)
        return true;
    if (out->fd >= 0)
        close(out->fd);
    return FAIL(error, FAILURE_UNAVAILABLE, "cannot listen on %s: %s; choose another address with --listen",
                address, g_strerror(reason));
}
