/* A process's threads as the collector sees them: those that the recorder shows, and any others in /proc. */
#pragma once

#include "observe/process.h"

struct thread {
    struct thread *next;
    struct process *process;
    pid_t tid;                    /* in the collector's namespace; 0 until that is known */
    pid_t own_tid;                /* in the host's */
    struct shared_thread *shared; /* NULL unless the recorder knows of it */
    bool is_gone;                 /* without a word to the recorder */

    struct task_clock clock; /* the last reading */
    uint64_t seen_ns;        /* when it was last known to exist */
    uint64_t sampled_ns;     /* the weight of the CPU samples that have been read since */
    uint64_t reported_cpu_ns, reported_ns;

    char name[THREAD_NAME_BYTES]; /* as last read, which may be empty */
    uint64_t named_ns;
    bool has_run_since_named;

    /* The rest is for collect/. */
    struct thread_profile *profile;
    struct wall_thread *wall;
    uint64_t buffer_deadline_ns; /* for the thread to leave its unread buffer of values */
    bool has_unread_buffer, has_been_harvested, is_unread;
    uint64_t governed_calls, governed_slow_steps;
};

#define THREADS_EACH(thread, process)                                                                        \
    for (struct thread * (thread) = (process)->threads; (thread); (thread) = (thread)->next)

struct thread_finder *thread_finder_create(void);
void thread_finder_destroy(struct thread_finder *finder);

/* Each puts any new threads at the head of the list. The first is cheap, and finds those that the recorder
 * shows. The second looks in /proc, if that is due and there seem to be more; it asks for them to be adopted.
 */
void threads_follow_recorder(struct process *process);
void threads_discover(struct process *process);

/* How many are on the list. */
unsigned threads_count(const struct process *process);

/* One that is thought to be alive, or 0. */
pid_t threads_any_tid(const struct process *process);

/* Unlinks a thread that `*link` leads to, and frees it. If it has ended, the recorder may reuse its memory.
 */
void threads_release(struct thread **link);

/* Whether it will record nothing more. */
bool thread_has_ended(const struct thread *thread);

/* Reads its clock, and returns whether it has run since the last reading. If the clock cannot be read, its
 * samples stand in for it. Either way those must have been read first. */
bool thread_read_clock(struct thread *thread);

/* The time now, or when it ended. */
uint64_t thread_now_ns(const struct thread *thread);

/* Brings `name` up to date. A thread is nearly always named by itself, or as it starts, so the name of one
 * that has not run lately is not read again. */
void thread_read_name(struct thread *thread);
