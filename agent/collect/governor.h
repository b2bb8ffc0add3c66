/* Decides which of a process's functions are patched, and when, so that the agent stays within
 * EMBERLINE_BUDGET.
 *
 * A few times a second it reads how often each is called, and shares out the budget: see governor_policy.h.
 * Those that it cannot afford all the time take turns, and missed_calls.h estimates the rest of their calls.
 * The host does the patching.
 *
 * Each function but the first accepts NULL, which is the governor of a process that is never patched. */
#pragma once

#include "collect/batch.h"
#include "observe/threads.h"

struct patched;
struct wishes;

/* Returns NULL if the process is never patched, or there is no memory. */
struct governor *governor_create(struct process *process);
void governor_destroy(struct governor *governor);

/* Whenever functions have just been patched again, as after a pause. */
void governor_begin(struct governor *governor);

/* The host may be waiting for orders before it runs new code. */
void governor_answer_host(struct governor *governor);

/* For a recorder that has just been put into a process: plans its pins, which count from the next harvest on.
 * Returns whether it has orders for the host. */
bool governor_pin_now(struct governor *governor);

/* Does whatever is due, and returns when to call again. Not while paused. */
uint64_t governor_run(struct governor *governor);
void governor_review_soon(struct governor *governor);

/* The frames of a CPU sample are `stride_bytes` apart. */
void governor_note_sample(struct governor *governor, const struct location *frames, size_t stride_bytes,
                          size_t depth, uint64_t weight_ns);

/* Whether the function's calls are being counted or estimated. The second changes when any answer does. */
bool governor_watches(const struct governor *governor, struct location location);
uint32_t governor_watch_serial(const struct governor *governor);

/* A harvest begins so, shows it every node before that can be freed, and takes each node's share of the calls
 * that were missed. */
void governor_begin_harvest(struct governor *governor);
void governor_note_node(struct governor *governor, struct node *node);
struct estimate governor_take_missed(struct governor *governor, const struct node *node, uint64_t calls);

/* A function in bursts is timed in only some of them. Returns the calls that the node's timings stand for, or
 * 0 if their own weights say. `calls` wait for the next timings if it has none. */
uint64_t governor_take_untimed(struct governor *governor, const struct node *node, uint64_t calls,
                               bool has_timed);

/* At the end of each harvest: tells the batch what counting has cost, and whose calls were not counted for
 * some of that time. */
void governor_report(struct governor *governor, uint64_t elapsed_ns);

/* Whether a frame of this function may have been left on the thread's shadow stack, with no exit to come. */
bool governor_is_stale(const struct governor *governor, const struct thread *thread, uintptr_t function);

struct wishes *governor_wishes(struct governor *governor, struct patched **patched);
