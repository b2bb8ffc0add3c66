/* The process's recorders: how a thread gets one, and what becomes of it.
 *
 * A thread joins with its first hook, without a lock. Its recorder stays usable for as long as the
 * thread exists, since hooks may run after every destructor; the reporter then frees it. */
#pragma once

#include "base/event.h"
#include "record/recorder.h"

struct roster {
    struct recorder *_Atomic first; /* threads push; only the reporter unlinks */
    atomic_bool is_recording;
    /* Set, and `chores` posted, when there are recorders or tries to free. */
    atomic_bool needs_sweep;
    struct event chores;
    /* What threads could find no place for. */
    _Atomic uint64_t unplaced_calls, lost_timings, lost_values;
};

extern struct roster roster __attribute__((visibility("hidden")));

#define ROSTER_EACH(recorder)                                                                                \
    for (struct recorder * (recorder) = ACQUIRE(roster.first); (recorder);                                   \
         (recorder) = ACQUIRE((recorder)->next))

/* Before recording is first switched on, and as early as can be, while low thread keys are free. */
void roster_init(void);

/* Call it while no other thread can unlink. */
void roster_set_recording(bool is_recording);

/* For a hook that found no active recorder. Returns NULL if this thread is not to record now; if
 * that is for want of memory, adds `weight` to `*losses`. */
struct recorder *roster_join(_Atomic uint64_t *losses, uint64_t weight);

/* Answers the requests to the calling thread's recorder, from a hook that interrupted no other.
 * Returns false if recording is off, and the recorder now idle. */
bool roster_check_in(struct recorder *recorder);

/* A thread other than the reporter holds this while it looks at recorders. The reporter takes it,
 * between making something unreachable and freeing it, to wait for such looks to end. */
void roster_lock(void);
void roster_unlock(void);

/* Whether the recorder's thread no longer exists. */
bool roster_has_gone(const struct recorder *recorder);

/* Takes a recorder whose thread has gone off the list, for the caller to destroy. `link` is the
 * place that pointed to it when it was found. */
void roster_unlink(struct recorder *_Atomic *link, struct recorder *recorder);

/* In a child of fork: disowns the parent's threads and counts, and keeps this thread's path. */
void roster_after_fork(bool is_recording);
