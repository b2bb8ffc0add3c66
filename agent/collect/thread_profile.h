/* One thread's samples since the last harvest, as paths of the open batch. They wait here because
 * only the harvest knows the thread's name and how much time they stand for. The reporter's alone.
 * With a NULL batch, samples are followed and thrown away. */
#pragma once

#include "collect/batch.h"
#include "sources/wall/sleeping_stack.h"

/* The last stack of some kind, with the path that each frame had. */
struct stack_cache {
    struct cached_frame *frames;
    uint32_t depth, capacity, batch_serial;
};

struct thread_profile {
    uint64_t
        wall_ns[WALL_STATES]; /* the weight of looks, for the caller to add to; asleep means in last_asleep */
    struct sample *last_asleep; /* with its frames in the memo */
    struct table rows;
    struct live_allocations live_allocations;
    struct stack_cache cpu, asleep;
};

struct thread_profile thread_profile_start(void);
void thread_profile_deinit(struct thread_profile *profile);

/* One from the thread's queue: of CPU time, or of an allocation. */
void thread_profile_add(struct thread_profile *profile, struct batch *batch, const struct sample *sample);
void thread_profile_add_unsampled_cpu(struct thread_profile *profile, uint64_t weight_ns);

/* Sets tally->last_asleep, to NULL for NULL or if there is no memory. It may refer to the thread's
 * nodes, so it must be cleared before a trie is freed. */
void thread_profile_set_asleep(struct thread_profile *profile, struct batch *batch,
                               const struct sample *sample);

/* Shares the thread's time out into the batch, and starts afresh. */
void thread_profile_settle(struct thread_profile *profile, struct batch *batch, uint32_t series,
                           uint64_t cpu_ns, uint64_t wall_ns);
