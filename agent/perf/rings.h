/* The buffers that the kernel writes records to. Events that new threads inherit need one for each processor,
 * and all the collector's events share them, so locked memory does not grow with the threads. */
#pragma once

#include "perf/records.h"

struct ring {
    int processor, file;
    struct perf_event_mmap_page *page; /* the data follows it */
    uint64_t head, tail;
    uint64_t next_ns; /* the time of the record at the tail, or UINT64_MAX */
};

/* Starts zeroed. */
struct rings {
    struct ring *each;
    unsigned count;
    size_t size_bytes; /* of one's data */
};

/* Each ring makes the epoll descriptor ready, with data of 0, when it wants to be read. Returns 0, or the
 * errno value of perf_event_open; or ENOBUFS if no memory can be locked. */
MUST_USE int rings_open(struct rings *rings, int epoll);

typedef void rings_visit(void *context, const struct perf_event_header *record);

/* Passes on the records up to a time that has come, oldest first. Returns false if some ring has been so full
 * that the kernel may have dropped others. */
bool rings_read(struct rings *rings, uint64_t until_ns, rings_visit *visit, void *context);
