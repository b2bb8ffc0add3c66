/* What the replies to queries share, as JSON and as the cells of tables. */
#pragma once

#include "api/v1/table.h"
#include "base/json.h"
#include "http/request.h"
#include "merge/tree.h"

/* See request_open_reply. */
struct reply {
    struct request *request;
    GString *out;
    struct arena *arena;
    struct query query;  /* That it answers. */
    double usual_weight; /* Of an estimate's samples, once the header is written. See merge/interval.h. */
};

/* How replies open. In JSON this leaves the object open. */
void reply_write_header(struct reply *reply, amount total, double variance);

/* The whole reply to a DELETE. */
void request_write_deleted(struct request *request, const char *name);

/* Such as "1.25s cpu in all". */
const char *reply_describe_total(const struct reply *reply, amount total, double variance);

/* A value of the query's metric, and a rate in its unit. */
const char *cell_amount(const struct reply *reply, amount value);
const char *cell_rate(const struct reply *reply, double rate);

/* Such as "+12%"; "-" from a base of 0. */
const char *cell_change(struct arena *arena, double base, double current);

/* Unless the metric is estimated, these three give nothing, and an empty column takes no room. In JSON an
 * interval is [low, high], or null if there is none. */
void json_interval(const struct reply *reply, const char *key, amount value, double variance);
const char *interval_heading(const struct reply *reply);
const char *cell_interval(const struct reply *reply, amount value, double variance);

/* A function's display name, for a table. */
const char *cell_function(struct arena *arena, struct functions *functions, uint32_t function, bool inlined);

/* Into an open object: "short_name", and "display_name" if that differs; and the same after "name". */
void json_short_names(GString *out, struct functions *functions, uint32_t function);
void json_function_names(GString *out, struct functions *functions, uint32_t function);

/* "labels", into an open object. */
void json_group(GString *out, const GArray *keys, const char *const *values);
