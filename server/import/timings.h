/* Latency histograms, for formats that give the duration of every call. */
#pragma once

#include "profile/profile.h"

struct timings;

/* Lives as long as the arena. */
struct timings *timings_create(struct arena *arena);

void timings_add(struct timings *timings, uint32_t series, uint32_t path, uint64_t duration_ns);

/* Sets the latencies of the profile's series, in `arena`. Nothing can be added after it. */
void timings_finish(struct timings *timings, struct arena *arena, struct profile *profile);
