#include "perf/tap.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"

/* A record's size has 16 bits. */
#define LARGEST_COPY_BYTES (62 * KIB)
#define SMALLEST_COPY_BYTES (8 * KIB)
/* A ring should hold the samples of this much time, since the collector has other things to do. */
#define RING_SPAN_NS (64 * MILLISECOND_NS)
/* A ring that is larger than this holds more time, and not larger copies. */
#define SPANNED_BYTES (2 * MIB)

/* A sample takes this much of its ring, however little stack there is to copy. */
static uint32_t copy_bytes(const struct rings *rings, uint64_t period_ns)
{
    size_t bytes = MIN(rings->size_bytes, SPANNED_BYTES) / MAX(RING_SPAN_NS / period_ns, 8);
    return (uint32_t)MIN(MAX(bytes, SMALLEST_COPY_BYTES), LARGEST_COPY_BYTES) & ~7U;
}

static struct perf_event_attr attributes_for(const struct rings *rings, struct tap_options options)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = options.period_ns,
        .sample_type = RECORD_SAMPLE_TYPE,
        .sample_regs_user = RECORD_REGISTERS,
        .sample_stack_user = copy_bytes(rings, options.period_ns),
        .sample_id_all = true,
        .disabled = options.waits_for_exec,
        .enable_on_exec = options.waits_for_exec,
        .inherit = true,
        .exclude_kernel = options.kernel == KERNEL_HIDDEN,
        .exclude_callchain_kernel = options.kernel != KERNEL_FRAMES,
        .exclude_hv = true,
        .task = true,
        .comm = true,
        .comm_exec = true,
        .mmap = true,
        .mmap2 = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

static int add_event(struct tap *tap, struct perf_event_attr *attributes, pid_t tid, const struct ring *ring)
{
    int file = (int)KERNEL(perf_event_open, attributes, tid, ring->processor, -1, PERF_FLAG_FD_CLOEXEC);
    if (file < 0)
        return -file;
    tap->events[tap->count].file = file;
    uint64_t *id = &tap->events[tap->count++].id;
    return ioctl(file, PERF_EVENT_IOC_SET_OUTPUT, ring->file) || ioctl(file, PERF_EVENT_IOC_ID, id) ? errno
                                                                                                    : 0;
}

int tap_open(const struct rings *rings, pid_t tid, struct tap_options options, struct tap **out)
{
    struct perf_event_attr attributes = attributes_for(rings, options);
    struct tap *tap = calloc(1, sizeof *tap + rings->count * sizeof *tap->events);
    if (!tap)
        return ENOMEM;
    tap->options = options;
    int error = 0;
    while (!error && tap->count < rings->count)
        error = add_event(tap, &attributes, tid, &rings->each[tap->count]);
    if (error)
        tap_destroy(tap);
    else
        *out = tap;
    return error;
}

void tap_destroy(struct tap *tap)
{
    for (unsigned i = 0; i < tap->count; i++)
        close(tap->events[i].file);
    free(tap);
}

bool tap_has_written(const struct tap *tap, const struct record_stamp *stamp)
{
    for (unsigned i = 0; i < tap->count; i++)
        if (tap->events[i].id == stamp->event)
            return true;
    return false;
}
