/* The requests of push.v1.PusherService/Push: any number of pprof files, each with labels. */
#pragma once

#include "import/importer.h"

struct push;

/* The result is in the arena, and does not refer to `message`. */
MUST_USE bool push_open(struct arena *arena, struct cursor message, bool from_alloy, struct push **out,
                        GError **error);

size_t push_count(const struct push *push);

/* One of its files as a valid profile, in `arena`. One that fails has no bearing on the others, except that
 * together they may expand only as far as one file may. */
MUST_USE bool push_read(struct push *push, size_t number, struct arena *arena, int64_t now_ms,
                        struct import *out, GError **error);
