/* Takes debug files from debuginfod for a server that has --debuginfod, one at a time, on a thread of its
 * own. Any thread. */
#pragma once

#include <stdatomic.h>

#include "symbols/debuginfod.h"
#include "symbols/indexer.h"

struct debug_downloads;

/* Indexes and stores a file that has come. */
typedef bool debug_download_taker(void *context, struct debug_source source, const char *name,
                                  GError **error);

/* Borrows the first two. A download ends soon after *cancel is set, as it must be before the second call. */
struct debug_downloads *debug_downloads_create(struct debuginfod *debuginfod, const atomic_bool *cancel,
                                               debug_download_taker *take, void *context);
void debug_downloads_destroy(struct debug_downloads *downloads);

/* Whether the build is not waiting, nor has been asked for lately, and there is room for it to wait. */
bool debug_downloads_is_due(struct debug_downloads *downloads, const char *build_id);

/* Never waits. */
void debug_downloads_add(struct debug_downloads *downloads, const char *build_id, const char *name);
