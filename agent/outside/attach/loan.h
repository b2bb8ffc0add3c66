/* One attempt to borrow one thread: it is stopped, judged, sent through the stub, and let go. */
#pragma once

#include "outside/attach/survey.h"
#include "outside/attach/waits.h"

/* The same for every attempt. */
struct errand {
    const struct injection *injection;
    char path[INJECT_NAME_BYTES]; /* under which the host knows the library. No file can be there. */
    const uint8_t *library;
    size_t library_bytes;
};

enum loan_end {
    LOAN_OVER,         /* the outcome is final */
    LOAN_UNSAFE_SLEEP, /* the thread cannot be borrowed where it was seen to sleep */
    LOAN_LOADER_BUSY,  /* some thread holds a lock of the loader's */
    LOAN_MISSED,       /* it was at some other unsafe place, or a signal came between */
};

/* `seen` is what the thread has just been seen to sleep in, or NULL. Raises out->pause_ns if need be. */
enum loan_end loan_try(struct survey *survey, const struct errand *errand, pid_t tid,
                       const struct sleep *seen, struct outcome *out);
