/* One sample of a thread: its machine frames, and where its counted frames lie among them. Signal-safe. */
#pragma once

#include "record/recorder.h"
#include "unwind/walk.h"

enum {
    SAMPLE_MAX_DEPTH = 1024,
    SAMPLE_MAX_ANCHORS = 64,
};

/* Stands for code of the kernel's that cannot be named. */
#define LOCATION_KERNEL ((struct location){.image = IMAGE_NONE, .function = 2})

/* Ties a counted frame to the sample: its node, and how many of the sample's frames come before it. */
struct anchor {
    struct node *node;
    uint64_t depth;
};

/* A sampled block. */
struct allocation {
    uint64_t sample_id; /* see sources/heap/live_blocks.h */
    uint64_t size;
    uint64_t bytes, objects; /* that it stands for */
};

/* Frames are listed outermost first. Of the `depth`, the first `shared` are those of the thread's last
 * sample, and only the rest are here: as locations, after the anchors. */
struct sample {
    uint64_t weight_ns;
    label_set labels;
    uint16_t depth, shared;
    uint8_t anchor_count;
    /* If set, the sample's path starts with the whole path of its one anchor; and if the stack is whole, the
     * first frame is the machine frame that the anchor runs in, or the exit hook that has replaced that. If
     * not set, the anchors are scopes, to be put among the frames. */
    uint8_t follows_calls;
    uint8_t is_whole;
    uint8_t is_blocked;    /* the thread was asleep, and its stack could not be read */
    uint8_t is_allocation; /* it has no weight, and a struct allocation follows its locations */
    struct anchor anchors[];
};

static inline const struct location *sample_locations(const struct sample *sample)
{
    return (const struct location *)(sample->anchors + sample->anchor_count);
}

#define SAMPLE_BYTES(anchors, locations)                                                                     \
    ((sizeof(struct sample) + (anchors) * sizeof(struct anchor) + (locations) * sizeof(struct location) +    \
      7) &                                                                                                   \
     ~(size_t)7)

#define SAMPLE_MAX_BYTES (SAMPLE_BYTES(SAMPLE_MAX_ANCHORS, SAMPLE_MAX_DEPTH) + sizeof(struct allocation))

static inline struct allocation *sample_allocation(const struct sample *sample)
{
    return (struct allocation *)((char *)sample +
                                 SAMPLE_BYTES(sample->anchor_count, sample->depth - sample->shared));
}

static inline size_t sample_bytes(const struct sample *sample)
{
    return (size_t)((char *)(sample_allocation(sample) + !!sample->is_allocation) - (char *)sample);
}

/* Moves `*position` outwards to the machine frame that a counted frame would run in, and returns whether it
 * does run there. If not, the call has ended by longjmp, or is on another stack, or the trace is cut
 * short. */
bool sample_find_frame(const struct trace *trace, const struct frame *frame, unsigned *position);

/* A thread's shadow stack, or a copy of the top of it. Zeroed if there is none. */
struct counted_calls {
    struct frame *root, *top;
    bool are_followed;               /* time goes on the paths of these calls */
    const struct recorder *recorder; /* to tell which frames are stale, or NULL if none is */
    uintptr_t end;                   /* of their machine stack */
};

/* Whose counted calls go with a sample. A thread may have switched stacks since its last hook. */
enum sample_calls {
    CALLS_CURRENT, /* those of its shadow stack */
    CALLS_OWN,     /* those that are parked for its own machine stack */
    CALLS_FIBER,   /* those that are parked for a fiber */
    CALLS_NONE,
};

/* An address in the machine stack of a trace, as near its end as can be trusted. */
uintptr_t sample_outer_sp(const struct trace *trace);

/* `fiber` is the one that reaches that address, or NULL, and is only compared. `end` is the root frame's sp.
 */
enum sample_calls sample_choose_calls(const struct stack *stack, const struct fiber *fiber, uintptr_t end,
                                      uintptr_t outer_sp);

/* Whether the nodes of these calls are the thread's. */
static inline bool sample_can_use(const struct stack *stack, const struct parked_calls *parked)
{
    return parked->count && parked->trie_serial == stack->trie_serial;
}

/* A fiber may have nothing to mark its end. A walk that is lost there is whole. */
enum walk_end sample_end_at_fiber(struct trace *trace, enum walk_end end, uintptr_t fibers_end);

/* Walks from the walker's start, no further than the sample needs. */
enum walk_end sample_walk(struct walker *walker, const struct counted_calls *calls, const struct trace *last,
                          struct trace *trace);

/* The most that sample_write can write of a trace. */
size_t sample_most_bytes(const struct counted_calls *calls, const struct trace *trace);

/* Fills in all but the weight and labels. The trace may be shortened. */
void sample_write(struct sample *sample, const struct address_space *space, const struct counted_calls *calls,
                  const struct trace *last, struct trace *trace, enum walk_end end);
