/* The user's folder of files from debuginfod (schema/debug_cache.h). Launchers may share it. One thread at a
 * time, whose name must be as for run/outline.h. */
#pragma once

#include "symbols/debuginfod.h"

/* NULL unless debuginfod is wanted, and the folder exists and is the user's own. Any thread. */
const char *debug_cache_folder(struct arena *arena);

struct debug_cache {
    const char *folder;
    struct debuginfod *debuginfod;
};

/* Makes the folder if need be. The arena owns what it holds. */
MUST_USE bool debug_cache_open(struct arena *arena, struct debug_cache *out, GError **error);

/* Sees to it that the folder has the build's debug file, and its supplement if a server has that. It fails as
 * debuginfod_download does, or with FAILURE_DEBUG_FILE. A miss is remembered for a while. */
MUST_USE bool debug_cache_fetch(const struct debug_cache *cache, const char *build_id, GError **error);
