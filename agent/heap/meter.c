#include "heap/meter.h"

static struct stratum begin_stretch(uint32_t period_bytes, uint64_t *random)
{
    uint32_t offset = (uint32_t)(random_next(random) % period_bytes);
    return (struct stratum){offset, period_bytes - offset, period_bytes};
}

uint64_t meter_weigh(struct meter *meter, unsigned stratum, size_t size, const struct load *load,
                     uint64_t *random)
{
    /* A copy, since a signal handler may come to the same stratum. */
    struct stratum at = meter->strata[stratum];
    if (size >= at.period_bytes)
        at = (struct stratum){0};

    uint64_t weight_bytes = 0;
    while (size > at.countdown_bytes) {
        size -= at.countdown_bytes;
        if (at.rest_bytes) {
            weight_bytes += at.period_bytes;
            at.countdown_bytes = at.rest_bytes;
            at.rest_bytes = 0;
            continue;
        }
        at = begin_stretch(pace_period(&meter->pace, stratum, load), random);
        if (size >= at.period_bytes) {
            weight_bytes += size;
            size = 0;
        }
    }
    at.countdown_bytes -= size;
    meter->strata[stratum] = at;
    if (weight_bytes)
        pace_note_sample(&meter->pace, stratum, weight_bytes, load);
    return weight_bytes;
}

void meter_restart(struct meter *meter)
{
    for (unsigned stratum = 0; stratum < PACE_STRATA; stratum++)
        meter->strata[stratum] = (struct stratum){0};
}
