/* Finds out which system calls an inherited seccomp filter punishes. A process cannot read its own filter, so
 * a child makes the calls, and may die of them. The child sends no SIGCHLD and dumps no core. */
#pragma once

#include <sys/syscall.h>

#include "base/base.h"

/* A call with its first arguments. The others are -1, so that it fails and has no effect. */
struct trial {
    uint16_t call;
    uint16_t argument_count;
    int32_t arguments[3];
};

#define TRIAL(name)                                                                                          \
    {                                                                                                        \
        SYS_##name, 0,                                                                                       \
        {                                                                                                    \
            0                                                                                                \
        }                                                                                                    \
    }
#define TRIAL_WITH(name, ...)                                                                                \
    {                                                                                                        \
        SYS_##name, sizeof(int32_t[]){__VA_ARGS__} / sizeof(int32_t),                                        \
        {                                                                                                    \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }

#define PROBE_MAX_TRIALS 128

/* Sets is_fatal[i] to whether trials[i] kills or traps. Returns 0, or the error for which it could not start
 * a child. The caller itself makes only the calls that starting a thread takes, and those that a child
 * survived. */
MUST_USE int probe_run(const struct trial *trials, size_t count, bool *is_fatal);
