/* Samples threads from outside, with perf_event_open. Whichever thread uses CPU time and gives no samples is
 * brought here by observe/threads.c, and from then on so is all that it starts. Nothing is opened until then.
 * docs/internals/outside.md has the design. */
#pragma once

#include "base/clock.h"
#include "observe/threads.h"
#include "perf/tap.h"

/* What the sampler asks of those who keep the processes, and what it tells them. Times are in the past. */
struct perf_owner {
    struct process *(*find)(void *context, pid_t pid); /* NULL if it is not being reported */
    void (*on_fork)(void *context, pid_t parent, pid_t child, uint64_t time_ns);
    void (*on_exec)(void *context, pid_t pid, const char *name, uint64_t time_ns);
    void *context;
    int epoll; /* as for rings_open */
};

/* Starts zeroed, but for the owner. */
struct perf_sampler {
    struct outside_sampler hook; /* for each process to point to */
    struct perf_owner owner;

    /* The rest is its own. */
    struct rings rings;
    int refusal; /* why there are no rings, as an errno value */
    enum kernel_view kernel;
    struct followed *buckets[1024];
    unsigned tap_count, most_taps;
    pid_t awaited; /* to exec */
    bool may_have_idle_taps, may_have_lost_exits;
    uint64_t review_due_ns;
};

void perf_sampler_init(struct perf_sampler *sampler, struct perf_owner owner);

/* Before any thread is sampled. Samples get kernel frames, and take the place of a recorder's. If the kernel
 * refuses, this says why and returns false. */
bool perf_sampler_show_kernel(struct perf_sampler *sampler, struct modules *modules);

/* Samples a process of one thread, from its next exec or from now. `name` is for messages. */
void perf_sampler_follow(struct perf_sampler *sampler, pid_t pid, const char *name, uint64_t period_ns,
                         bool waits_for_exec);

static inline bool perf_sampler_is_open(const struct perf_sampler *sampler)
{
    return sampler->rings.count;
}

/* Nothing wakes the collector for a record or two, and it should know at once that its command has begun. */
static inline uint64_t perf_sampler_due_ns(const struct perf_sampler *sampler)
{
    return sampler->awaited ? clock_now_ns() + MILLISECOND_NS : UINT64_MAX;
}

/* Handles what has happened up to a time that has come. The owner's functions are called only from these. */
void perf_sampler_read(struct perf_sampler *sampler, uint64_t until_ns);

/* The same up to now, and then replaces the taps that no longer suit their threads, if that is due. */
void perf_sampler_review(struct perf_sampler *sampler);
