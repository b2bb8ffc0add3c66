/* What a recorder sends to a collector outside: see schema/launch.h. Each message has a connection of its
 * own, and gets no answer, so that no host ever waits for the collector. A connection with no message only
 * wakes it. */
#pragma once

#include "launch.h"
#include "record/shared.h"

/* The name of a process's memory file, after which come the first digits of the secret. */
#define GREETING_FILE_NAME "emberline-"
#define GREETING_FILE_DIGITS 8
#define GREETING_MOST_IMAGES 32

/* Differs between builds that could not read each other's memory. */
#define GREETING_LAYOUT ((uint32_t)(2 << 24 | (sizeof(struct shared) + sizeof(struct shared_thread) * 16)))

enum greeting_kind {
    GREETING_NEW_PROGRAM,  /* the process has had no recorder since its last exec */
    GREETING_SAME_PROGRAM, /* it is a child of fork */
    GREETING_ATTACHED,     /* see record/lease.h */
    GREETING_LIBRARY,      /* it has loaded one */
    GREETING_NO_RECORDER,  /* it is about to run a program that cannot load one, or has spawned that */
};

/* Its descriptors are the files of the listed images. If it is of the first two kinds, those are followed by
 * the shared memory, and then by the process's root folder. */
struct greeting {
    char secret[COLLECTOR_SECRET_BYTES];
    uint32_t layout, kind;
    pid_t pid;     /* in its own namespace */
    pid_t spawned; /* the same, or 0 */
    uint32_t image_count;
    uint16_t images[GREETING_MOST_IMAGES];
    uint64_t begun_ns; /* before it connected */
};
