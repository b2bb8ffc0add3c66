/* Copies one store into another, a stretch of one service at a time. Uploads keep their ids, so what is there
 * already is passed over, and nothing counts twice. Rollups are left for a server to make. */
#pragma once

#include "store/store.h"

struct transfer_counts {
    uint64_t done, all; /* Uploads of one service. */
};

typedef void transfer_watcher(void *context, const char *service, struct transfer_counts counts);

struct transfer_totals {
    uint64_t copied, checked, too_old, debug_files;
};

/* Fails unless each stretch's uploads are then in both, with the same spans, series and totals of every
 * metric. Those that `to` refuses as too old are only counted. */
MUST_USE bool transfer(struct store *from, struct store *to, transfer_watcher *watch, void *context,
                       struct transfer_totals *out, GError **error);
