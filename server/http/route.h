/* Which path is served by what. A table of routes ends with one that is zeroed. */
#pragma once

#include "http/request.h"

/* Writes the reply, or fails. The arena is cleared as soon as it returns, however slowly the client reads. */
typedef bool read_handler(struct request *request, struct arena *arena, GError **error);

/* Finishes the request by itself, on any thread. */
typedef void write_handler(struct request *request);

/* Has one of `text`, `read` and `write`. A path has one for each method, next to each other. */
struct route {
    const char *path;
    const char *parameters; /* Space-separated; NULL if they are not ours to check. */
    const char *formats;    /* The values of `format`, the default first; NULL for "json text". */
    const char *argument;   /* If it takes what follows its path, the name of that, in braces. */

    const char *text, *media_type;
    read_handler *read;
    write_handler *write;
    bool is_public;   /* Its `read` gives nothing away. */
    bool for_senders; /* The write token may use its `read` too. */
    bool pyroscope; /* It is Pyroscope's protocol, in which reads are posted and errors have another shape. */
    bool deletes;   /* Its `write` takes DELETE, not POST. */
    bool needs_admin; /* Its `write` is no upload, and takes the admin token. */
    bool is_scrape;   /* Its `read` has a thread of its own, so it answers however busy the workers are. */
    bool is_cheap;    /* Its `read` usually is, and every page waits for it. */
    bool spools;      /* Its body is a debug file, which goes to disk rather than to memory. */
};

/* Finds the request's route and checks the parameters against it. On FAILURE_METHOD it still sets *out. */
MUST_USE bool route_find(const struct route *routes, struct request *request, const char *method,
                         const struct route **out, GError **error);

/* Whether it gives nothing away, so that anyone may use it. */
bool route_is_public(const struct route *route);

/* Those of tokens.h that may use it with that method; none if anyone may. */
unsigned route_roles(const struct route *route, const char *method);

/* For an Allow header: those of the route, and of the later ones of its path. */
const char *route_methods(struct arena *arena, const struct route *route);
