/* Calls with which a process confines itself. Some fail in a process that has other threads, so the agent
 * parks its own for the length of those. */
#include "control/agent.h"
#include "control/locked_memory.h"
#include "control/recording.h"
#include "control/shutdown.h"
#include "interpose/interpose.h"
#include "record/this_thread.h"

#ifndef CLONE_NEWTIME /* glibc has it from 2.36 */
#define CLONE_NEWTIME 0x80
#endif

/* The kernel refuses these to a process with more than one thread. */
#define UNSHARES_ALONE (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM)
#define JOINS_ALONE (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWTIME)

/* After this many changes of ids that needed the agent parked, the host is taken to be keeping its
 * capabilities, and the agent's threads inherit them again. */
#define MOST_CAPABILITY_DROPS 4

static enum agent_hold park_if(bool is_needed)
{
    return is_needed ? agent_park(agent_hold()) : AGENT_NOT_HELD;
}

static int release(enum agent_hold hold, int result)
{
    agent_release(hold, CAPABILITIES_INHERIT);
    return result;
}

/* In its new namespaces the process may be able to open no library, start no thread, and reach neither the
 * collector nor the server. */
static void prepare_for_namespaces(bool changes_mounts, bool must_be_alone)
{
    recording_open();
    if (changes_mounts)
        shutdown_before_new_root();
    if (must_be_alone && agent_threads_are_running())
        shutdown_before_exec();
}

WRAPPER int unshare(int flags)
{
    prepare_for_namespaces(flags & CLONE_NEWNS, flags & UNSHARES_ALONE);
    enum agent_hold hold = park_if(flags & (UNSHARES_ALONE | CLONE_FILES));
    return release(hold, NEXT(unshare)(flags));
}

WRAPPER int setns(int file, int kinds)
{
    bool must_be_alone = !kinds || kinds & JOINS_ALONE;
    prepare_for_namespaces(!kinds || kinds & CLONE_NEWNS, must_be_alone);
    enum agent_hold hold = park_if(must_be_alone);
    return release(hold, NEXT(setns)(file, kinds));
}

/* The supervisor would be left with the old table, and hold open all that the host means to close. */
WRAPPER int close_range(unsigned first, unsigned last, int flags)
{
    enum agent_hold hold = park_if((unsigned)flags & CLOSE_RANGE_UNSHARE && !this_thread.is_ignored);
    return release(hold, NEXT(close_range)(first, last, flags));
}

WRAPPER int chroot(const char *folder)
{
    shutdown_before_new_root();
    return NEXT(chroot)(folder);
}

WRAPPER int mlockall(int flags)
{
    return locked_memory_lock_all(NEXT(mlockall), flags);
}

/* glibc makes every thread repeat a change of ids, and aborts unless all get the same result. They
 * will not if the caller's capabilities have come to differ, as when it keeps some across setuid. */
static enum agent_hold before_change_of_ids(void)
{
    enum agent_hold hold = agent_hold();
    return hold == AGENT_HELD && agent_threads_have_other_capabilities() ? agent_park(hold) : hold;
}

static int after_change_of_ids(enum agent_hold hold, int result)
{
    static unsigned drops; /* under the hold */
    agent_release(hold, hold == AGENT_PARKED && drops++ < MOST_CAPABILITY_DROPS ? CAPABILITIES_DROP
                                                                                : CAPABILITIES_INHERIT);
    return result;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these are lists. */
#define WRAP_CHANGE_OF_IDS(name, parameters, arguments)                                                      \
    WRAPPER int name parameters                                                                              \
    {                                                                                                        \
        enum agent_hold hold = before_change_of_ids();                                                       \
        return after_change_of_ids(hold, NEXT(name) arguments);                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP_CHANGE_OF_IDS(setuid, (uid_t user), (user))
WRAP_CHANGE_OF_IDS(seteuid, (uid_t effective), (effective))
WRAP_CHANGE_OF_IDS(setreuid, (uid_t real, uid_t effective), (real, effective))
WRAP_CHANGE_OF_IDS(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
WRAP_CHANGE_OF_IDS(setgid, (gid_t group), (group))
WRAP_CHANGE_OF_IDS(setegid, (gid_t effective), (effective))
WRAP_CHANGE_OF_IDS(setregid, (gid_t real, gid_t effective), (real, effective))
WRAP_CHANGE_OF_IDS(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))
WRAP_CHANGE_OF_IDS(setgroups, (size_t count, const gid_t *groups), (count, groups))
WRAP_CHANGE_OF_IDS(initgroups, (const char *user, gid_t group), (user, group))
