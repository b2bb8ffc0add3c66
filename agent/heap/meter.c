#include "heap/meter.h"

#include "base/clock.h"

#define SAMPLE_GAP_NS MILLISECOND_NS

enum {
    WINDOW_SAMPLES = 64,
    LIVE_SAMPLES_PER_DOUBLING = 4096,
};

uint64_t meter_weigh(struct meter *meter, size_t size, uint64_t *random)
{
    meter->period_bytes = MAX(meter->period_bytes, METER_USUAL_PERIOD_BYTES);
    if (size >= meter->period_bytes)
        return size;

    uint64_t weight_bytes = 0;
    while (size > meter->countdown_bytes) {
        size -= meter->countdown_bytes;
        weight_bytes += meter->stretch_bytes;
        uint64_t offset = random_next(random) % meter->period_bytes;
        meter->countdown_bytes = meter->rest_bytes + offset;
        meter->stretch_bytes = meter->period_bytes;
        meter->rest_bytes = meter->period_bytes - offset;
    }
    meter->countdown_bytes -= size;
    return weight_bytes;
}

void meter_pace(struct meter *meter, uint64_t now_ns, uint32_t live_samples)
{
    uint64_t elapsed_ns = now_ns - meter->window_start_ns;
    if (++meter->window_samples < WINDOW_SAMPLES && elapsed_ns < WINDOW_SAMPLES * SAMPLE_GAP_NS)
        return;
    uint64_t period_bytes = meter->period_bytes * meter->window_samples * SAMPLE_GAP_NS / MAX(elapsed_ns, 1);
    uint64_t least_bytes = METER_USUAL_PERIOD_BYTES << MIN(live_samples / LIVE_SAMPLES_PER_DOUBLING, 16);
    meter->period_bytes = MIN(MAX(period_bytes, least_bytes), METER_LONGEST_PERIOD_BYTES);
    meter->window_start_ns = now_ns;
    meter->window_samples = 0;
}
