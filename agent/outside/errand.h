/* Work on a host's files, which may never end. Each errand has a new thread, which may give up its rights,
 * and which the collector leaves behind if it is late. For the collector's thread. */
#pragma once

#include <pthread.h>

#include "base/base.h"

/* It must own all that it uses. */
struct errand {
    void (*run)(struct errand *errand);
    void (*discard)(struct errand *errand);
    int owner; /* a process's id, or any number below 0; it gets no other errand while this one is late */

    /* The rest is its own. */
    pthread_t thread;
    struct errand *next;
};

/* Returns true when it has been run. Otherwise it is discarded, now or once it has ended. */
MUST_USE bool errand_run(struct errand *errand);

/* Discards the late ones that have ended since. */
void errands_tidy(void);
