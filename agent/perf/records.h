/* What perf_event_open(2) writes to a ring, given the attributes that perf/tap.c asks for. */
#pragma once

#include <linux/perf_event.h>

#include "unwind/machine.h"

#define RECORD_SAMPLE_TYPE                                                                                   \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |   \
     PERF_SAMPLE_STACK_USER)

/* The general registers and the program counter, in the kernel's numbering. */
#ifdef __x86_64__
#define RECORD_REGISTERS 0xff01ffULL
#else
#define RECORD_REGISTERS 0x1ffffffffULL
#endif

/* Who wrote a record, and when. It begins a sample, and ends any other record. */
struct record_stamp {
    uint32_t pid, tid;
    uint64_t time_ns; /* by clock_now_ns */
    uint64_t event;   /* the id of the one that was opened, and not of an inherited copy */
};

/* After the chain come the registers' ABI and values, and then the room for the stack, the stack, and how
 * much of that room it fills. */
struct sample_record {
    struct perf_event_header header;
    struct record_stamp stamp;
    uint64_t chain_length, chain[];
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT */
struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct name_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct mapping_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size_bytes, file_offset;
    uint32_t major, minor;
    uint64_t inode, inode_generation;
    uint32_t protection, flags;
    char path[];
};

static inline const struct record_stamp *record_stamp_of(const struct perf_event_header *record)
{
    return record->type == PERF_RECORD_SAMPLE
               ? &((const struct sample_record *)record)->stamp
               : (const struct record_stamp *)((const char *)record + record->size) - 1;
}
