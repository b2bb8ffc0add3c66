/* The thread that makes rollups, one at a time, as they fall due. Uploads and queries have the processors
 * first. */
#pragma once

#include "debug/library.h"

struct roller;

/* Borrows both. A rollup that would take more memory is not made, and queries read what is below it. */
struct roller *roller_create(struct store *store, struct library *library, size_t memory_bytes);

/* A rollup that is under way is left for the next run. */
void roller_destroy(struct roller *roller);
