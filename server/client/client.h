/* The commands' way to a server's API. It finds the server and the token where an agent does. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

#define DEFAULT_ADDRESS "127.0.0.1:4747"

/* Keeps its connection between requests. One thread at a time. */
struct client;

/* --url, for a command's table of options. The caller frees *url. */
GOptionEntry client_url_option(char **url);

/* `url` is that option, or NULL for EMBERLINE_URL and then the default. The token is EMBERLINE_TOKEN, or
 * the content of EMBERLINE_TOKEN_FILE. Nothing is sent yet. The arena owns the client. */
MUST_USE struct client *client_create(struct arena *arena, const char *url, GError **error);

/* What client_server would give for that option. */
MUST_USE bool client_find_server(struct arena *arena, const char *option, const char **server,
                                 GError **error);

/* Whether client_create would accept that option. */
MUST_USE bool client_check_url(const char *url, GError **error);

/* With a scheme, and no slash at the end. The second is for messages and links, and has no user or password.
 */
const char *client_server(const struct client *client);
const char *client_shown_server(const struct client *client);

/* Has `report` told now and then how much of a request's body has gone, until it is replaced by NULL. */
void client_watch(struct client *client, void (*report)(void *context, unsigned percent), void *context);

/* Adds NAME=VALUE to the query of a URL or a target, escaped. A NULL value adds nothing. */
void client_add_parameter(GString *target, const char *name, const char *value);

/* In the calls below, `target` is what follows /api/v1/. They succeed on a 2xx status. Otherwise the
 * error holds the server's own words, and its code says what to do:
 *
 *   FAILURE_UNAVAILABLE   no answer, or "not now" (408, 429, 502 to 504): try later
 *   FAILURE_INTERNAL      another 5xx
 *   FAILURE_PROFILE       the server will never take this body (400, 409, 413, 415, 422)
 *   FAILURE_NOT_FOUND     404
 *   FAILURE_FORBIDDEN     anything else: the address or the token is wrong */
MUST_USE bool client_get(struct client *client, const char *target, GError **error);

/* `header` is a whole line to add to the usual ones, or NULL. */
MUST_USE bool client_post(struct client *client, const char *target, const char *header, const void *body,
                          size_t size_bytes, GError **error);

struct byte_range {
    uint64_t start, end;
};

/* Streams whole regular files end to end, wherever their offsets stand, to a server that may take
 * `timeout_s` to answer. Zeros go in place of the `blanks`, which are byte_ranges of the body. */
MUST_USE bool client_post_files(struct client *client, const char *target, const int *fds, size_t count,
                                const GArray *blanks, long timeout_s, GError **error);

/* How long the last reply's Retry-After asked for, up to 5 minutes, or 0. */
int64_t client_retry_after_us(const struct client *client);

/* How far ahead of the server's our clock was at its last reply, to within a second; 0 before any. */
int64_t client_clock_ahead_ms(const struct client *client);

/* The body of the last reply, less the white space at its end, until the next request. It is the
 * server's text: make it printable before showing it. */
char *client_reply(const struct client *client);
