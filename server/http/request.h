/* One exchange, as handlers see it: no sockets, and no calls to libmicrohttpd. */
#pragma once

#include "base/output.h"
#include "http/spool.h"
#include "query/query.h"

#define MEDIA_JSON "application/json"
#define MEDIA_TEXT "text/plain; charset=utf-8"

struct parameter {
    const char *name, *value;
};

/* All its text is printable, so it can be quoted in a message as it is. */
struct request {
    struct arena arena; /* Lasts until the reply has been sent. */
    struct MHD_Connection *connection;
    struct query_data data;
    const struct request_counts *counts;
    bool is_http_1_0;
    bool has_tokens; /* The server has. */
    const char *path;
    const char *path_argument; /* The NAME of /labels/NAME. */
    const char *base_url;      /* As the client knows us, with no slash at the end. */
    int64_t now_ms;
    int64_t arrived_ms;    /* When its headers reached this machine, if it says when it was sent. */
    int64_t handed_off_us; /* Monotonic; 0 until it goes to its handler. */
    GArray *parameters;
    GString *body;
    struct spool spool; /* Has the body instead, on a route that spools it. */

    bool as_text; /* format=text */
    struct output *output;
    GString *reply; /* Its text. */
    const char *media_type;
    const char *disposition; /* The value of Content-Disposition, or NULL. */
    const char *policy;      /* Its Content-Security-Policy, or NULL for the dashboard's. */
    bool is_last;            /* The connection closes after it. */
    GError *error;           /* If set, it is the reply. */

    /* Sends the reply. Call it once, from any thread; after that the request may be gone. */
    void (*finish)(struct request *request);
};

/* NULL if it is absent. */
const char *request_header(struct request *request, const char *name);

/* Refuses a parameter that is repeated, or is not among the space-separated `known`. */
MUST_USE bool request_check_parameters(struct request *request, const char *known, GError **error);

/* NULL if it is absent or empty. */
const char *request_text(const struct request *request, const char *name);
MUST_USE bool request_required(const struct request *request, const char *name, const char **out,
                               GError **error);

/* These leave *out as it is if the parameter is absent. */
MUST_USE bool request_count(const struct request *request, const char *name, size_t *out, GError **error);
MUST_USE bool request_flag(const struct request *request, const char *name, bool *out, GError **error);
/* The index of its value among the space-separated `choices`. */
MUST_USE bool request_choice(const struct request *request, const char *name, const char *choices, int *out,
                             GError **error);

/* From `from` and `until`. An absent end is TIME_MIN_MS or TIME_MAX_MS. */
MUST_USE bool request_range(const struct request *request, int64_t *from_ms, int64_t *until_ms,
                            GError **error);
/* The same from two others. */
MUST_USE bool request_range_in(const struct request *request, const char *from, const char *until,
                               int64_t *from_ms, int64_t *until_ms, GError **error);
