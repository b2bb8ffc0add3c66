/* A process's threads as the collector sees them: those that the recorder shows, and any others in /proc. */
#pragma once

#include "observe/process.h"

/* From outside, a thread's first sample comes only after a whole period on one processor, so brief threads
 * need a short one. That costs more, and a thread gets the period that was asked for once it has had enough
 * samples. */
#define OUTSIDE_SHORT_PERIOD_NS 1000000

/* The outside sampler's end of its tie to a thread. Whichever goes first clears the other's pointer. */
struct outside_link {
    struct thread *thread;
};

struct outside_account {
    struct outside_link *link; /* while it is sampled from outside */
    bool hides_kernel;         /* its time there gives no samples */
    bool has_lost_samples;
    uint64_t start_cpu_ns, start_system_ns; /* its clocks when that began */
    uint64_t sampled_ns, kernel_ns;         /* what has been put down to each since */
    uint64_t stood_in_ns;                   /* the part of the first that the recorder may yet claim */
};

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
    uint64_t exit_ns; /* if the kernel has told of it */

    bool has_been_heard; /* it has given its recorder's sample since the last reading */
    uint64_t silent_ns;  /* the CPU time that it has used since it last did */
    struct outside_account outside;

    char name[THREAD_NAME_BYTES]; /* as last read, which may be empty */
    uint64_t named_ns;
    bool has_run_since_named;

    /* The rest is for collect/. */
    struct thread_profile *profile;
    struct wall_thread *wall;
    uint64_t buffer_deadline_ns; /* for the thread to leave its unread buffer of values */
    bool has_unread_buffer, has_been_harvested, is_unread;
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

/* For a thread that the kernel has told of. `start_ns` is 0 unless it has just started, or begun a new
 * program. Returns NULL if there is no memory. */
struct thread *threads_find_or_add(struct process *process, pid_t tid, uint64_t start_ns);

/* When the last one exited, if the kernel has told of all; or 0. */
uint64_t threads_exit_ns(const struct process *process);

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

/* From now on, or from its start, it is sampled from outside. */
void thread_link_outside(struct thread *thread, struct outside_link *link, bool hides_kernel,
                         bool is_from_start);
void thread_note_exit(struct thread *thread, uint64_t time_ns);

/* Whether its recorder's samples are to give way to those from outside; and whether these are to be used, for
 * that reason or for want of the others. */
bool thread_prefers_outside_samples(const struct thread *thread);
bool thread_needs_outside_samples(const struct thread *thread);

/* Its time in the kernel that could give no samples, from the last call to the last reading of its clock. */
uint64_t thread_take_hidden_ns(struct thread *thread);
