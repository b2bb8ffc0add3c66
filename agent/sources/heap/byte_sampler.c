/* The sampling period starts short, so that a small program is measured well, and grows as the process takes
 * more than 100 samples a second, or keeps more of them live. From the usual period on, a thread may take
 * 1,000 a second. A stratum that has allocated little keeps a shorter one, so that a busy site hides no quiet
 * leak. */
#include "sources/heap/byte_sampler.h"

#include "base/clock.h"

#define PROCESS_GAP_NS (10 * MILLISECOND_NS)
#define THREAD_GAP_NS MILLISECOND_NS

enum {
    SHORT_DOUBLINGS = 12, /* from the shortest period to the usual one */
    EARLY_SAMPLES_PER_DOUBLING = 128,
    LIVE_SAMPLES_PER_SHORT_DOUBLING = 256,
    LIVE_SAMPLES_PER_LONG_DOUBLING = 4096,
    WINDOW_SAMPLES = 64,
    /* A stratum's period is at most its bytes so far, over its share of this. So its samples grow only with
     * the logarithm of those bytes. */
    RESOLUTION = 512,
    MOST_RESOLUTION = 128,
};

/* The whole process's, so that a new thread or a forked child does not pay for a short period again. Races
 * lose an update at worst. */
static struct {
    _Atomic uint64_t due_ns; /* when all samples so far would have been taken, at the process's rate */
    _Atomic uint64_t stratum_bytes[HEAP_STRATA];
    _Atomic uint32_t strata_in_use;
} process;

static uint64_t long_period(const struct thread_rate *thread, const struct heap_load *load)
{
    uint64_t least_bytes = PERIOD_USUAL_BYTES << MIN(load->live_samples / LIVE_SAMPLES_PER_LONG_DOUBLING, 16);
    return MIN(MAX(thread->period_bytes, least_bytes), PERIOD_LONGEST_BYTES);
}

/* Short periods give way as the queue fills, well before a sample would have to go without its stack. */
uint32_t byte_sampler_period(const struct thread_rate *thread, unsigned stratum, const struct heap_load *load)
{
    uint64_t due_ns = LOAD_RELAXED(process.due_ns);
    uint64_t early_samples = (due_ns - MIN(load->now_ns, due_ns)) / PROCESS_GAP_NS;
    uint64_t doublings =
        MAX(early_samples / EARLY_SAMPLES_PER_DOUBLING, load->live_samples / LIVE_SAMPLES_PER_SHORT_DOUBLING);
    uint64_t period_bytes = doublings < SHORT_DOUBLINGS && load->queue_eighths < 2
                                ? (uint64_t)PERIOD_SHORTEST_BYTES << doublings
                                : long_period(thread, load);

    uint32_t strata = LOAD_RELAXED(process.strata_in_use);
    uint32_t resolution = MIN(RESOLUTION / MAX(strata, 1), MOST_RESOLUTION);
    resolution = load->queue_eighths < 4 ? resolution : load->queue_eighths < 5 ? resolution / 4 : 1;
    uint64_t own_bytes = LOAD_RELAXED(process.stratum_bytes[stratum]) / resolution;
    return (uint32_t)MIN(period_bytes, MAX(own_bytes, PERIOD_SHORTEST_BYTES));
}

static void limit_thread_rate(struct thread_rate *thread, uint64_t period_bytes, uint64_t now_ns)
{
    uint64_t elapsed_ns = now_ns - thread->window_start_ns;
    if (++thread->window_samples < WINDOW_SAMPLES && elapsed_ns < WINDOW_SAMPLES * THREAD_GAP_NS)
        return;
    period_bytes = period_bytes * thread->window_samples * THREAD_GAP_NS / MAX(elapsed_ns, 1);
    *thread = (struct thread_rate){now_ns, .period_bytes = (uint32_t)MIN(period_bytes, UINT32_MAX)};
}

static void note_sample(struct thread_rate *thread, unsigned stratum, uint64_t weight_bytes,
                        const struct heap_load *load)
{
    const uint64_t most_early_ns = PROCESS_GAP_NS * EARLY_SAMPLES_PER_DOUBLING * (SHORT_DOUBLINGS + 1);
    uint64_t due_ns = LOAD_RELAXED(process.due_ns);
    STORE_RELAXED(process.due_ns,
                  MIN(MAX(due_ns, load->now_ns) + PROCESS_GAP_NS, load->now_ns + most_early_ns));
    if (!atomic_fetch_add(&process.stratum_bytes[stratum], weight_bytes))
        atomic_fetch_add(&process.strata_in_use, 1);

    uint64_t period_bytes = long_period(thread, load);
    if (weight_bytes >= period_bytes)
        limit_thread_rate(thread, period_bytes, load->now_ns);
}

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
        stride.period_bytes = byte_sampler_period(&sampler->rate, stratum, load);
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
        note_sample(&sampler->rate, stratum, weight_bytes, load);
    return weight_bytes;
}

void byte_sampler_restart(struct byte_sampler *sampler)
{
    *sampler = (struct byte_sampler){.rate = sampler->rate};
}
