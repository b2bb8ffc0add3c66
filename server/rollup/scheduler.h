/* The thread that makes rollups as they fall due, one at a time and at a low priority. */
#pragma once

#include "store/debug_files.h"

struct rollup_scheduler;

/* Borrows both. A rollup that would take more memory is not made, and queries read what is below it. */
struct rollup_scheduler *rollup_scheduler_create(struct store *store, struct debug_files *debug_files,
                                                 size_t memory_bytes);

/* A rollup that is under way is left for the next run. */
void rollup_scheduler_destroy(struct rollup_scheduler *scheduler);
