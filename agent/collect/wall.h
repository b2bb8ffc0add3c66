/* Wall time: the collector samples each thread from outside, to learn whether it is running or where it
 * sleeps. One schedule serves all its processes, so that its cost follows their CPU time and not their
 * number. */
#pragma once

#include "observe/threads.h"

/* Starts zeroed. */
struct wall {
    struct schedule_entry *schedule;
    size_t count, capacity, costly;
    uint64_t round_ns, round_end_ns, wake_ns, random;
    uint64_t recent_cpu_ns; /* decays; see wall.c */
};

/* Every thread must have been removed. */
void wall_deinit(struct wall *wall);

/* What the processes' settings ask for. With several, the shortest. */
struct wall_pace {
    uint64_t period_ns, interval_ns;
};

/* Measuring begins anew from here, at the full rate: at the start, and as a pause begins or ends. */
void wall_restart(struct wall *wall, struct wall_pace pace);

/* Schedules the threads that are new at the head of a process's list, as memory allows. */
void wall_add_threads(struct wall *wall, struct process *process);
void wall_remove_thread(struct wall *wall, struct thread *thread);

/* Takes the samples that are due, and returns when to call again. */
uint64_t wall_poll(struct wall *wall, struct wall_pace pace);

/* Whether the thread is thought to have been asleep for so long that a harvest need not look at it. */
bool wall_is_idle(const struct thread *thread);

/* Whether it is one of so many new threads that it may have no sample for a long time. */
bool wall_is_in_crowd(const struct thread *thread);

/* For a thread that a harvest has found to have run. */
void wall_note_activity(struct wall *wall, struct thread *thread);

/* At a harvest: hands the thread's profile its weights. `elapsed_ns` is the time since the last. */
void wall_collect(struct thread *thread, uint64_t elapsed_ns);

/* The thread's sleeping stack may refer to its trie, so it must be dropped before a trie is freed. */
void wall_drop_stack(struct thread *thread);
