/* Copies one store into another, a slice of one service's time at a time. Uploads keep their ids, so those
 * that are there already are skipped, and nothing counts twice. Rollups are left for a server to make. */
#pragma once

#include "store/store.h"

struct transfer_counts {
    uint64_t done, all; /* Uploads of one service. */
};

typedef void transfer_watcher(void *context, const char *service, struct transfer_counts counts);

struct transfer_totals {
    uint64_t copied, checked, too_old, debug_files;
};

struct service_span {
    const char *service;
    struct span span;
};

/* What is to be copied. */
struct transfer_scope {
    GArray *spans;     /* struct service_span. */
    GArray *build_ids; /* Of debug files, as const char *. */
};

/* All that the store has. It lives in the arena. */
MUST_USE bool transfer_scope_all(struct store *store, struct arena *arena, struct transfer_scope *out,
                                 GError **error);

/* Fails unless each slice's uploads are then in both, with the same spans, series and totals of every metric.
 * Those that `to` refuses as too old are only counted. `watch` may be NULL. */
MUST_USE bool transfer(struct store *from, struct store *to, struct transfer_scope scope,
                       transfer_watcher *watch, void *context, struct transfer_totals *out, GError **error);
