/* A stopped thread's registers, in terms that do not depend on the processor. */
#pragma once

#include <sys/user.h>

#include "outside/attach/stub.h"
#include "outside/attach/target.h"
#include "outside/attach/tracee.h"
#include "outside/attach/waits.h"
#include "unwind/machine.h"

#ifdef __x86_64__
#define CONTEXT_RED_ZONE_BYTES 128
#define CONTEXT_MOST_VECTOR_BYTES (12 * KIB)
#else
#define CONTEXT_RED_ZONE_BYTES 0
#define CONTEXT_MOST_VECTOR_BYTES STUB_ALIGNMENT /* unused, since the frame has room for it */
#endif

struct context {
    struct user_regs_struct saved;
    struct registers registers; /* the same, for the walker */
    uintptr_t thread_pointer;
    struct call call; /* that it is in or has just left, or CALL_NONE */
    bool has_returned;
    enum restart restart;
};

/* What is put on the thread's stack. */
struct parcel {
    struct stub_block block;
    _Alignas(STUB_ALIGNMENT) uint8_t vector_state[CONTEXT_MOST_VECTOR_BYTES];
};

/* The first thing to do at a stop. If the stop has made a call fail with EINTR, as it does epoll_wait, this
 * has the call made again. `seen` is what the thread was last seen to sleep in, or NULL. Returns false if the
 * thread cannot be borrowed at this stop. */
MUST_USE bool context_read(const struct target *target, const struct tracee *tracee, const struct sleep *seen,
                           struct context *out);

/* Whether the processor checks its returns, which the stub's would not pass. */
bool context_has_shadow_stack(const struct tracee *tracee);

/* Puts every register into a zeroed parcel's frame. Returns how much of the parcel is in use, or 0. */
size_t context_save(const struct tracee *tracee, const struct context *context, struct parcel *parcel);

/* Says where in the host the parcel will be. */
void context_place(struct parcel *parcel, uintptr_t address);

/* In one step, has the thread leave its call and start `function`, with `address` as its argument and the end
 * of its stack. */
MUST_USE bool context_divert(const struct tracee *tracee, const struct context *context, uintptr_t function,
                             uintptr_t address);

/* At the entry of a system call, has the thread make another. */
MUST_USE bool context_replace_call(const struct tracee *tracee, long number, uint64_t first, uint64_t second);

/* Whether a signal handler that returns to `address` goes on to rt_sigreturn. */
bool context_is_signal_return(const struct target *target, uintptr_t address);
