/* Holds back the recorder's system calls where a seccomp filter would punish them: some of them, or all.
 *
 * A filter can take effect on every thread at one instant. So a thread takes a pass for each call, or for a
 * series that must not be cut short, and the gate changes only when no pass is out. Taking one never waits.
 * All of this is signal-safe, and needs no thread-local storage unless some thread is special. */
#pragma once

#include "base/base.h"

#define CALL_SET_SIZE 512

/* Of system calls, by number. */
struct call_set {
    _Atomic uint64_t words[CALL_SET_SIZE / 64];
};

static inline bool call_set_has(const struct call_set *set, long call)
{
    return (unsigned long)call < CALL_SET_SIZE && atomic_load(&set->words[call / 64]) >> call % 64 & 1;
}

static inline void call_set_add(struct call_set *set, long call)
{
    if ((unsigned long)call < CALL_SET_SIZE)
        atomic_fetch_or(&set->words[call / 64], (uint64_t)1 << call % 64);
}

static inline void call_set_add_all(struct call_set *set, const struct call_set *more)
{
    for (size_t i = 0; i < ARRAY_LEN(set->words); i++)
        atomic_fetch_or(&set->words[i], atomic_load(&more->words[i]));
}

static inline void call_set_copy(struct call_set *set, const struct call_set *from)
{
    for (size_t i = 0; i < ARRAY_LEN(set->words); i++)
        atomic_store(&set->words[i], atomic_load(&from->words[i]));
}

/* What is held back from the host's threads, and from those that are apart. After adding to the first, call
 * gate_settle. */
extern struct call_set gate_forbidden __attribute__((visibility("hidden")));
extern struct call_set gate_forbidden_apart __attribute__((visibility("hidden")));

struct gate_pass {
    uint64_t state;
};

struct gate_pass gate_enter(void);
void gate_leave(const struct gate_pass *pass);
bool gate_allows(struct gate_pass pass, long call);

/* Declares a pass that lasts until the enclosing block is left. */
#define GATE_PASS(name) struct gate_pass name __attribute__((cleanup(gate_leave), unused)) = gate_enter()

/* Waits until no pass is out, and if asked closes the gate to every call at that moment. It gives up waiting
 * after a while, since a pass is lost when a signal handler jumps out of a call. The caller must have none.
 */
void gate_settle(bool closes);
void gate_open(void);
bool gate_is_closed(void);

/* Has the gate close by itself once that word is not 0, as another process may decide. */
void gate_watch(const _Atomic uint32_t *alarm);

/* In a child of fork, while the watched word is still mapped: forgets it, and all passes. */
void gate_leave_parent(void);

/* The agent's own threads are not under a filter that the host installs for one of its own, and so are apart:
 * they need no pass, and the gate never closes to them. The first is for their creator. */
void gate_prepare_threads_apart(void);
void gate_set_thread_apart(void);

/* The filters that a child of vfork has installed. It has its parent's memory, and so keeps them apart, in
 * storage that it must clear before it execs or exits. If they are fatal, the gate is closed to it alone. */
struct gate_own_filters {
    uint8_t count;
    bool are_fatal;
};

struct gate_own_filters gate_own_filters(void);
void gate_set_own_filters(struct gate_own_filters filters);
