/* Makes one rollup afresh, from the widest rollups that are narrower than it and the uploads between them. */
#pragma once

#include "store/debug_files.h"
#include "store/rollups.h"

/* Adds its vectors to the writer, and gives its index, or NULL if it would save queries too little to be
 * worth its space. Fails if the query budget is spent, and with FAILURE_TOO_COSTLY if it is too large. */
MUST_USE bool build_rollup(struct debug_files *debug_files, struct snapshot *snapshot, struct arena *arena,
                           const struct stale_rollup *stale, struct rollup_writer *writer,
                           const struct rollup_index **out, GError **error);
