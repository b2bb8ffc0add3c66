/* A node of a call trie: one hook site, reached by one path. */
#pragma once

#include "record/latency.h"
#include "record/site.h"
#include "record/summary.h"

/* The first cache line is all that a call touches. A name, if it has one, follows the node. */
struct node {
    uintptr_t pc, id;
    struct node *_Atomic *_Atomic children; /* open addressing on pc; an empty slot is &no_node */
    _Atomic uint32_t child_mask;
    /* The least that the stack pointer has been seen to drop from a live parent's to this site's. A smaller
     * drop suggests that the parent has been left by longjmp or an exception, and one that is larger by
     * `gap_steps` that the thread has switched to another stack. */
    int32_t min_gap_bytes;
    /* The low 48 bits count calls, or the weight of values that could only be counted. The high 16
     * count up to the next timed call, so one addition does both and its carry says when. */
    _Atomic uint64_t count;
    struct node *_Atomic only_child; /* `children`, until there are two */
    struct node *parent;
    uint16_t frame_words;
    uint16_t child_count;
    uint16_t gap_steps;
    uint8_t kind;
    uint8_t timing_shift;

    struct node *_Atomic next; /* in order of creation */
    uint16_t distinct_ids;     /* on the path to here */
    uint16_t image;            /* of `id`, noted while its library is sure to be loaded */
    uint32_t offset;           /* in that */
    _Atomic uint32_t unwinds;  /* added by the owner, taken by the reporter */
    uint32_t governed_count;   /* the governor's last reading */
    union {
        struct latency latency;
        struct {
            struct summary *_Atomic summaries[2]; /* the owner fills one while the reporter reads the other */
            uint32_t function_offset;             /* of the function that holds an automatic site */
        };
    };

    /* Only the reporter uses these. */
    uint64_t reported_count;
    uint32_t batch_serial, batch_path;
};

_Static_assert(sizeof(struct node) == 2 * (size_t)ARENA_ALIGN, "a node is two cache lines");

/* Set in the id of a node whose library has been unloaded, so that no other's sites match it. */
#define NODE_UNLOADED ((uintptr_t)1 << 63)

#define NODE_COUNT_BITS 48
#define NODE_COUNT_MASK (((uint64_t)1 << NODE_COUNT_BITS) - 1)
#define NODE_NAME_MAX 255
#define GAP_STEP_BITS 6

/* Matches no site. */
extern struct node no_node __attribute__((visibility("hidden")));

/* Makes a node that `parent` does not yet list. Returns NULL if there is no memory. */
struct node *node_create(struct arena *arena, struct node *parent, const struct site *site,
                         enum priority priority);

/* If this site's library was unloaded and has come back, returns its old node, usable again. Else NULL. */
struct node *node_reuse_unloaded_child(struct node *parent, const struct site *site);

/* Sees to it that one more child can be linked. False if there is no memory. */
bool node_make_room(struct arena *arena, struct node *parent, enum priority priority);

/* Lists `child` under `parent`, which need not be child->parent. False if there is no memory. */
bool node_link(struct arena *arena, struct node *parent, struct node *child, enum priority priority);

static inline const char *node_name(const struct node *node)
{
    return (const char *)(node + 1);
}

static inline uint32_t node_hash(uintptr_t pc)
{
    return (uint32_t)pc * 0x9e3779b1U >> 15;
}

/* The child in pc's first slot. Tables grow until that is nearly always the one wanted. */
static ALWAYS_INLINE struct node *node_guess_child(const struct node *parent, uintptr_t pc)
{
    /* The mask first: if a signal handler grows the table now, the old mask fits the new table. */
    uint32_t slot = node_hash(pc) & LOAD_RELAXED(parent->child_mask);
    SIGNAL_FENCE();
    return LOAD_RELAXED(LOAD_RELAXED(parent->children)[slot]);
}

/* Returns NULL if there is no such child. */
static inline struct node *node_find_child(const struct node *parent, uintptr_t pc, uintptr_t id)
{
    uint32_t mask = LOAD_RELAXED(parent->child_mask);
    SIGNAL_FENCE();
    struct node *_Atomic *children = LOAD_RELAXED(parent->children);
    for (uint32_t probe = 0; probe <= mask; probe++) {
        struct node *child = LOAD_RELAXED(children[(node_hash(pc) + probe) & mask]);
        if (child->pc == pc && child->id == id)
            return child;
        if (child == &no_node)
            break;
    }
    return NULL;
}

/* Whether the stack pointer has dropped by about this much before. Most sites have only one gap. */
static ALWAYS_INLINE bool node_knows_gap(const struct node *node, uintptr_t gap_bytes)
{
    uintptr_t least_bytes = (uintptr_t)(intptr_t)node->min_gap_bytes;
    return LIKELY(gap_bytes == least_bytes) ||
           LIKELY((gap_bytes - least_bytes) >> GAP_STEP_BITS < node->gap_steps);
}

/* Widens its range of gaps to take in this one, as far as it can. */
void node_learn_gap(struct node *node, intptr_t gap_bytes);

/* Counts a call, and returns whether to time it; if so, node_set_countdown must follow.
 *
 * Only the owning thread writes, and the reporter subtracts its last reading, so the addition
 * need only be indivisible to this thread's signal handlers. One x86 instruction is, unlocked. */
static ALWAYS_INLINE bool node_count_call(struct node *node)
{
    const uint64_t step = (uint64_t)1 << NODE_COUNT_BITS | 1;
#ifdef __x86_64__
    bool carried;
    __asm__("addq %2, %0" : "+m"(*(uint64_t *)&node->count), "=@ccc"(carried) : "r"(step));
    return carried;
#else
    return atomic_fetch_add_explicit(&node->count, step, memory_order_relaxed) + step < step;
#endif
}

static ALWAYS_INLINE bool node_times_next_call(const struct node *node)
{
    return LOAD_RELAXED(node->count) >= ~NODE_COUNT_MASK;
}

static inline void node_set_countdown(struct node *node, uint32_t calls)
{
    atomic_fetch_sub_explicit(&node->count, (uint64_t)calls << NODE_COUNT_BITS, memory_order_relaxed);
}
