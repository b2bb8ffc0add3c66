/* The reporter's watch on the host's threads between harvests: it finds new ones, collects their
 * samples, and looks at what each is doing. With a NULL batch, what it sees is thrown away. */
#pragma once

#include "collect/thread_profile.h"
#include "threads/tasks.h"

enum {
    AGENT_THREADS = 2
};

/* On the reporter's thread, as it starts and ends. What is known of each thread is kept between. */
void watch_open(const pid_t agent_tids[AGENT_THREADS]);
void watch_close(void);

/* After a pause, which no span may reach back into. */
void watch_begin_afresh(void);

/* In a child of fork. The parent's watches are freed only if no reporter was at work on them. */
void watch_after_fork(bool can_free);

/* Does whatever is due, and returns when to call again; call it also when roster.chores is posted.
 * Every thread is looked at several times in `interval_ns`. */
uint64_t watch_run(struct batch *batch, uint64_t interval_ns);

/* Whether main has called pthread_exit and only the agent's threads are left. */
bool watch_is_deserted(void);

/* The thread's name now, or its last. */
void watch_read_name(struct host_thread *thread, char name[THREAD_NAME_BYTES]);

/* Deals with every sample that could refer to the thread's retired trie. */
void watch_release_nodes(struct host_thread *thread, struct batch *batch);

/* Puts the thread's time since the last call into a series. Returns its CPU time. */
uint64_t watch_settle(struct host_thread *thread, struct batch *batch, uint32_t series);

/* For a thread that has gone without a word: marks it as exited, as of what was last seen of it. */
void watch_mourn(struct host_thread *thread);

/* Before a member is destroyed. */
void watch_end(struct host_thread *thread);
