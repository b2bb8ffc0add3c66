#include "sources/heap/byte_sampler.h"

uint64_t byte_sampler_weigh(struct byte_sampler *sampler, unsigned stratum, size_t size,
                            const struct heap_load *load, uint64_t *random)
{
    /* Copies, since a signal handler may come to the same stratum. */
    struct stride stride = sampler->strides[stratum];
    uint64_t countdown_bytes = sampler->countdown_bytes[stratum], weight_bytes = 0;
    if (size >= stride.period_bytes)
        countdown_bytes = stride.rest_bytes = 0;

    while (size > countdown_bytes) {
        size -= countdown_bytes;
        if (stride.rest_bytes) {
            weight_bytes += stride.period_bytes;
            countdown_bytes = stride.rest_bytes;
            stride.rest_bytes = 0;
            continue;
        }
        stride.period_bytes = period_choose(&sampler->rate, stratum, load);
        countdown_bytes = random_next(random) % stride.period_bytes;
        stride.rest_bytes = stride.period_bytes - (uint32_t)countdown_bytes;
        if (size >= stride.period_bytes) {
            weight_bytes += size;
            size = 0;
        }
    }
    sampler->strides[stratum] = stride;
    sampler->countdown_bytes[stratum] = countdown_bytes - size;
    if (weight_bytes)
        period_note_sample(&sampler->rate, stratum, weight_bytes, load);
    return weight_bytes;
}

void byte_sampler_restart(struct byte_sampler *sampler)
{
    *sampler = (struct byte_sampler){.rate = sampler->rate};
}
