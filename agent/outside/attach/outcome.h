/* How an attempt to put a library into a process has ended. */
#pragma once

#include "base/base.h"

enum inject_status {
    INJECT_DONE,
    INJECT_GONE,       /* there is no such process */
    INJECT_REFUSED,    /* the kernel does not let us trace it */
    INJECT_UNSUITABLE, /* it cannot take the library: it is static, say, or under a seccomp filter */
    INJECT_LATER,      /* it is stopped, or no thread could be borrowed in time */
};

struct outcome {
    enum inject_status status;
    char reason[256]; /* unless it is done: a clause that starts with "it", or "its" */
    long result;      /* the function's, which the host may have made up */
    int socket; /* or -1: the second of the function's pair. It is the caller's to close, and may be any file.
                 */
    unsigned filter_count; /* of the seccomp filters that were read, and found to be harmless */
    uint64_t pause_ns;     /* the longest that a thread was kept from its own work */
};

/* Sets the status and the reason. Returns false. */
__attribute__((format(printf, 3, 4))) bool outcome_fail(struct outcome *out, enum inject_status status,
                                                        const char *format, ...);
