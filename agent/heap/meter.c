#include "heap/meter.h"

uint64_t meter_weigh(struct meter *meter, unsigned stratum, size_t size, const struct load *load,
                     uint64_t *random)
{
    /* Copies, since a signal handler may come to the same stratum. */
    struct stretch stretch = meter->stretches[stratum];
    uint64_t countdown_bytes = meter->countdown_bytes[stratum], weight_bytes = 0;
    if (size >= stretch.period_bytes)
        countdown_bytes = stretch.rest_bytes = 0;

    while (size > countdown_bytes) {
        size -= countdown_bytes;
        if (stretch.rest_bytes) {
            weight_bytes += stretch.period_bytes;
            countdown_bytes = stretch.rest_bytes;
            stretch.rest_bytes = 0;
            continue;
        }
        stretch.period_bytes = pace_period(&meter->pace, stratum, load);
        countdown_bytes = random_next(random) % stretch.period_bytes;
        stretch.rest_bytes = stretch.period_bytes - (uint32_t)countdown_bytes;
        if (size >= stretch.period_bytes) {
            weight_bytes += size;
            size = 0;
        }
    }
    meter->stretches[stratum] = stretch;
    meter->countdown_bytes[stratum] = countdown_bytes - size;
    if (weight_bytes)
        pace_note_sample(&meter->pace, stratum, weight_bytes, load);
    return weight_bytes;
}

void meter_restart(struct meter *meter)
{
    *meter = (struct meter){.pace = meter->pace};
}
