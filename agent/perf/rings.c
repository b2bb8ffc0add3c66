#include "perf/rings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"

#define LARGEST_RING_BYTES (4 * MIB)
#define SMALLEST_RING_BYTES (64 * KIB)
#define PRIVILEGED_TOTAL_BYTES (32 * MIB)

/* The kernel counts the rings against their user, and so against a host that registers buffers with io_uring.
 * Half of the limit is left for that. */
static size_t wanted_ring_bytes(unsigned count)
{
    uint64_t total_bytes = MIN(kernel_limit(RLIMIT_MEMLOCK) / 2, PRIVILEGED_TOTAL_BYTES);
    size_t bytes = LARGEST_RING_BYTES;
    while (bytes > 2 * SMALLEST_RING_BYTES &&
           bytes * count > (geteuid() ? total_bytes : PRIVILEGED_TOTAL_BYTES))
        bytes /= 2;
    return bytes;
}

static size_t mapped_bytes(const struct rings *rings)
{
    return (size_t)getpagesize() + rings->size_bytes;
}

static void close_all(struct rings *rings)
{
    for (; rings->count; rings->count--) {
        munmap(rings->each[rings->count - 1].page, mapped_bytes(rings));
        close(rings->each[rings->count - 1].file);
    }
}

/* A ring belongs to an event, so each has one of the collector's own that never runs. */
static int add_ring(struct rings *rings, int processor, int epoll)
{
    struct perf_event_attr owner = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof owner,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .exclude_kernel = true,
        .watermark = true,
        .wakeup_watermark = (uint32_t)rings->size_bytes / 4,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    int file = (int)KERNEL(perf_event_open, &owner, 0, processor, -1, PERF_FLAG_FD_CLOEXEC);
    if (file < 0)
        return file == -ENODEV ? 0 : -file;
    void *page = mmap(NULL, mapped_bytes(rings), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (page == MAP_FAILED) {
        close(file);
        return ENOBUFS;
    }
    epoll_ctl(epoll, EPOLL_CTL_ADD, file, &(struct epoll_event){.events = EPOLLIN});
    rings->each[rings->count++] = (struct ring){.processor = processor, .file = file, .page = page};
    return 0;
}

int rings_open(struct rings *rings, int epoll)
{
    int processors = get_nprocs_conf(), error = ENOBUFS;
    if (!(rings->each = calloc((size_t)processors, sizeof *rings->each)))
        return ENOMEM;
    for (size_t bytes = wanted_ring_bytes((unsigned)processors);
         error == ENOBUFS && bytes >= SMALLEST_RING_BYTES; bytes /= 2) {
        rings->size_bytes = bytes;
        error = 0;
        for (int processor = 0; !error && processor < processors; processor++)
            error = add_ring(rings, processor, epoll);
        if (error)
            close_all(rings);
    }
    if (rings->count)
        return 0;
    free(rings->each);
    rings->each = NULL;
    return error ? error : ENODEV;
}

/* Records are aligned, so a word is never split. */
static const void *data_at(const struct rings *rings, const struct ring *ring, uint64_t position)
{
    return (const char *)ring->page + ring->page->data_offset + (position & (rings->size_bytes - 1));
}

static void peek(const struct rings *rings, struct ring *ring)
{
    const struct perf_event_header *record = data_at(rings, ring, ring->tail);
    ring->next_ns = UINT64_MAX;
    if (ring->tail == ring->head)
        return;
    size_t stamp_at =
        record->type == PERF_RECORD_SAMPLE ? sizeof *record : record->size - sizeof(struct record_stamp);
    ring->next_ns = *(const uint64_t *)data_at(
        rings, ring, ring->tail + stamp_at + offsetof(struct record_stamp, time_ns));
}

/* The one at the tail, in one piece. */
static const struct perf_event_header *whole_record(const struct rings *rings, const struct ring *ring)
{
    static _Alignas(uint64_t) char joined[UINT16_MAX];
    const struct perf_event_header *record = data_at(rings, ring, ring->tail);
    size_t first_bytes = rings->size_bytes - (ring->tail & (rings->size_bytes - 1));
    if (record->size <= first_bytes)
        return record;
    memcpy(mempcpy(joined, record, first_bytes), data_at(rings, ring, 0), record->size - first_bytes);
    return (const struct perf_event_header *)joined;
}

static struct ring *with_oldest_record(const struct rings *rings)
{
    struct ring *oldest = rings->each;
    for (struct ring *ring = rings->each; ring < rings->each + rings->count; ring++)
        oldest = ring->next_ns < oldest->next_ns ? ring : oldest;
    return oldest;
}

/* The kernel tells of a loss only with the next record that fits, and there may be none. */
static bool was_full(const struct rings *rings, const struct ring *ring)
{
    return ring->head - ring->tail > rings->size_bytes - MIN(rings->size_bytes / 8 + 2 * KIB, UINT16_MAX);
}

bool rings_read(struct rings *rings, uint64_t until_ns, rings_visit *visit, void *context)
{
    bool is_whole = true;
    for (struct ring *ring = rings->each; rings->count && ring < rings->each + rings->count; ring++) {
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        is_whole &= !was_full(rings, ring);
        peek(rings, ring);
    }
    for (struct ring *ring; rings->count && (ring = with_oldest_record(rings))->next_ns <= until_ns;) {
        const struct perf_event_header *record = whole_record(rings, ring);
        is_whole &= record->type != PERF_RECORD_LOST;
        visit(context, record);
        ring->tail += record->size;
        __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
        peek(rings, ring);
    }
    return is_whole;
}
