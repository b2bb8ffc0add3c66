/* One thread's samples since the last harvest, as paths of the open batch. They wait here because
 * only the harvest knows the thread's name and how much time they stand for. The reporter's alone.
 * With a NULL batch, samples are followed and thrown away. */
#pragma once

#include "report/batch.h"
#include "sample/wall.h"

/* The last stack of some kind, with the path that each frame had. */
struct memo {
    struct memo_frame *frames;
    uint32_t depth, capacity, batch_serial;
};

struct tally {
    uint64_t
        looked_ns[LOOKS]; /* the weight of looks, for the caller to add to; asleep means in last_asleep */
    struct sample *last_asleep; /* with its frames in the memo */
    struct table rows;
    struct holdings holdings;
    struct memo cpu, asleep;
};

struct tally tally_start(void);
void tally_deinit(struct tally *tally);

/* One from the thread's queue: of CPU time, or of an allocation. */
void tally_add(struct tally *tally, struct batch *batch, const struct sample *sample);
void tally_add_unsampled_cpu(struct tally *tally, uint64_t weight_ns);

/* Sets tally->last_asleep, to NULL for NULL or if there is no memory. It may refer to the thread's
 * nodes, so it must be cleared before a trie is freed. */
void tally_set_asleep(struct tally *tally, struct batch *batch, const struct sample *sample);

/* Shares the thread's time out into the batch, and starts afresh. */
void tally_settle(struct tally *tally, struct batch *batch, uint32_t series, uint64_t cpu_ns,
                  uint64_t wall_ns);
