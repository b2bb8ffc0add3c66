/* A tap samples one thread, and every thread and process that is started from it afterwards. It is an event
 * for each ring, and it also tells of forks, execs, exits, names and new code. */
#pragma once

#include <sys/types.h>

#include "perf/rings.h"

/* What is sampled while the thread is in the kernel. */
enum kernel_view {
    KERNEL_HIDDEN, /* nothing */
    KERNEL_TIME,   /* the stack that it came from */
    KERNEL_FRAMES, /* and the kernel's own */
};

struct tap_options {
    uint64_t period_ns; /* of CPU time */
    enum kernel_view kernel;
    bool waits_for_exec;
};

struct tap {
    struct tap_options options;
    unsigned users; /* these two are its owner's */
    bool is_unsuited;
    unsigned count;
    struct {
        int file;
        uint64_t id;
    } events[];
};

/* Returns 0 or an errno value. */
MUST_USE int tap_open(const struct rings *rings, pid_t tid, struct tap_options options, struct tap **out);

/* It stops for all who have inherited it too. */
void tap_destroy(struct tap *tap);

bool tap_has_written(const struct tap *tap, const struct record_stamp *stamp);
