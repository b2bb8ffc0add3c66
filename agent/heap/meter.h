/* Which of a thread's allocations are sampled, and what each stands for.
 *
 * The bytes that it allocates are cut into stretches, and one byte of each, at random, is sampled and stands
 * for the stretch. So every site's estimate is unbiased, and the total is right to within one stretch. A
 * block that is as large as a stretch is always sampled, and stands for itself. */
#pragma once

#include "base/base.h"

#define METER_USUAL_PERIOD_BYTES (512 * KIB)
#define METER_LONGEST_PERIOD_BYTES (64 * MIB)

/* Starts zeroed. */
struct meter {
    uint64_t countdown_bytes;           /* before the next sampled byte */
    uint64_t period_bytes;              /* of the stretches to come */
    uint64_t stretch_bytes, rest_bytes; /* the one that holds that byte, and its part from there on */
    uint64_t window_start_ns;
    uint32_t window_samples;
};

/* The usual case. Returns false, having done nothing, if it is for meter_weigh. */
static ALWAYS_INLINE bool meter_pass(struct meter *meter, size_t size)
{
    if (UNLIKELY(size > meter->countdown_bytes) || UNLIKELY(size >= meter->period_bytes))
        return false;
    meter->countdown_bytes -= size;
    return true;
}

/* The bytes that an allocation stands for; 0 if it is not sampled. */
uint64_t meter_weigh(struct meter *meter, size_t size, uint64_t *random);

/* After each sample. Lengthens the period of a thread that would take over 1,000 a second, and that of all
 * threads as `live_samples` grows. */
void meter_pace(struct meter *meter, uint64_t now_ns, uint32_t live_samples);
