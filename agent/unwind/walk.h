/* Walks a stack by .eh_frame, with no frame pointers, lock or allocation, and cannot be made to
 * fault by what it finds. Signal-safe. */
#pragma once

#include "unwind/address_space.h"

/* Stands for a hook and all that it calls. */
#define LOCATION_HOOK ((struct location){.image = IMAGE_NONE, .function = 1})

/* One machine frame. */
struct machine_frame {
    uintptr_t address; /* the instruction that is running: for a caller, a byte inside its call */
    uintptr_t sp;
    struct row row;
    struct location location;
};

/* A stack's frames, innermost first. */
struct trace {
    struct machine_frame *frames;
    unsigned depth, capacity;
};

static inline void trace_drop_inner(struct trace *trace, unsigned count)
{
    trace->depth -= count;
    for (unsigned frame = 0; count && frame < trace->depth; frame++)
        trace->frames[frame] = trace->frames[count + frame];
}

enum walk_end {
    WALK_WHOLE,   /* the last frame is the thread's entry, or a fiber's */
    WALK_STOPPED, /* it is the one that the walker was to stop at */
    WALK_FULL,    /* the trace has no room for more */
    WALK_LOST,
};

struct walker {
    /* Set by the caller. Only pc and the stack pointer need be known; the rest may be searched for. */
    struct address_space *space;
    struct registers start;
    struct memory_reader stack;
    /* Unless it is 0, stop at the frame that returns to this address and reaches above stop_sp; but
     * not past stop_end, where another stack begins. */
    uintptr_t stop_return, stop_sp, stop_end;

    /* The walker's own, here to be off the signal stack. */
    struct registers now, next;
    struct mapping mapping;
    uint32_t code_start;             /* of that image */
    struct fallback_rules *fallback; /* the same, or NULL */
    struct memory_reader code;
    struct cfi cfi;
    bool follows_every_register, may_have_lost_register, sp_is_guessed;
    bool has_guessed_frameless, avoids_frameless;
    uint8_t code_window[256];
};

/* `last` is an earlier trace of the same thread, or an empty one. Where the two meet, its rows are used
 * again. Every return address is still read, since callers can differ under the same frame. */
enum walk_end walk(struct walker *walker, const struct trace *last, struct trace *trace);

/* A walk of one frame at a time, by unwind rules and never by guess. A step fills in the frame that
 * walker->now is in, and moves that on to the caller if there is one. It returns WALK_FULL if there is more
 * to come. */
void walk_begin(struct walker *walker);
enum walk_end walk_step(struct walker *walker, struct machine_frame *frame);

/* After a walk that was lost for want of memory to read. Goes on by the return addresses of a chain of frame
 * records, which starts with the one that the walker's frame pointer is at. They count only if they lead to
 * the end, since code without frame pointers leaves any value there. */
enum walk_end walk_on_by_chain(struct walker *walker, struct trace *trace, const uint64_t *returns,
                               size_t count);

/* The size of the frame of the running code that `return_address` is in, or 0 if it has no fixed one. The
 * first needs no walker, and fails unless the second or a walk has been there. */
MUST_USE bool walk_cached_frame_bytes(uintptr_t return_address, size_t *bytes);
size_t walk_frame_bytes(struct walker *walker, uintptr_t return_address);
