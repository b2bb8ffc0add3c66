/* Makes one rollup afresh, from the widest rollups that are narrower than it and the uploads between them. */
#pragma once

#include <stdatomic.h>

#include "debug/library.h"
#include "store/rollups.h"

struct builder {
    struct store *store;
    struct library *library;
    size_t memory_bytes;
    atomic_bool stopping; /* Makes a build fail as unavailable. */
};

/* Adds its vectors to the draft, and gives its roster; or NULL if the rollup would save queries too little to
 * be worth its space. Fails with FAILURE_TOO_COSTLY if it would take more than the builder's memory, or hold
 * more than a rollup can. */
MUST_USE bool build_rollup(const struct builder *builder, struct snapshot *snapshot, struct arena *arena,
                           const struct stale *stale, struct draft *draft, const struct roster **out,
                           GError **error);
