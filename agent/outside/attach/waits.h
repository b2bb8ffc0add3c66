/* What stopping a thread does to the system call that it is in. signal(7) has the kernel's rules. */
#pragma once

#include "base/base.h"

#define CALL_NONE (-1)

struct call {
    long number;
    uint64_t arguments[6];
};

/* A call that a thread was seen to sleep in. */
struct sleep {
    struct call call;
    uintptr_t sp, pc;
};

enum wait_kind {
    WAIT_EXACT,   /* it goes on, and ends when it would have */
    WAIT_TIMED,   /* it is made again, and any timeout starts over */
    WAIT_FRAGILE, /* it may return with part of its work done, as a write does, or is not known */
};

enum wait_kind wait_kind_of(const struct call *call);

/* Whether a call that has failed with EINTR has done nothing, and so can be made again. */
bool wait_can_be_repeated(const struct call *call);

/* Whether it is a wait that no allocator or loader makes. `has_returned` is false while it sleeps. */
bool wait_is_outside_allocator(const struct call *call, bool has_returned);

/* Whether it is the plain wait on a futex that locks are made of. */
bool wait_is_for_lock(const struct call *call);

/* Parses a thread's "syscall" file. Returns false if the thread is running. */
bool sleep_parse(const char *text, struct sleep *out);
