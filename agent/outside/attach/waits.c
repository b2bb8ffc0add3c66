#include "outside/attach/waits.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static enum wait_kind timed_if(bool has_timeout)
{
    return has_timeout ? WAIT_TIMED : WAIT_EXACT;
}

static enum wait_kind receiving(uint64_t flags)
{
    return flags & MSG_WAITALL ? WAIT_FRAGILE : WAIT_TIMED;
}

enum wait_kind wait_kind_of(const struct call *call)
{
    const uint64_t *arguments = call->arguments;
    switch (call->number) {
#ifdef __x86_64__
    case SYS_pause:
    case SYS_poll:
    case SYS_select:
#endif
    case SYS_clock_nanosleep:
    case SYS_flock:
    case SYS_futex:
    case SYS_msgrcv:
    case SYS_nanosleep:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_restart_syscall:
    case SYS_rt_sigsuspend:
    case SYS_semop:
    case SYS_wait4:
    case SYS_waitid:
        return WAIT_EXACT;
#ifdef __x86_64__
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return timed_if((int)arguments[3] >= 0);
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
        return timed_if(arguments[3]);
    case SYS_rt_sigtimedwait:
        return timed_if(arguments[2]);
    /* A socket may have a timeout of its own. */
    case SYS_accept:
    case SYS_accept4:
    case SYS_read:
    case SYS_readv:
        return WAIT_TIMED;
    case SYS_recvfrom:
        return receiving(arguments[3]);
    case SYS_recvmsg:
        return receiving(arguments[2]);
    case SYS_io_uring_enter:
        return (unsigned)arguments[1] || (unsigned)arguments[2] > 1 ? WAIT_FRAGILE : WAIT_TIMED;
    default:
        return WAIT_FRAGILE;
    }
}

bool wait_can_be_repeated(const struct call *call)
{
    return call->number != CALL_NONE && call->number != SYS_close;
}

static bool is_futex(const struct call *call, int operation)
{
    return call->number == SYS_futex && ((int)call->arguments[1] & FUTEX_CMD_MASK) == operation;
}

bool wait_is_for_lock(const struct call *call)
{
    return is_futex(call, FUTEX_WAIT);
}

/* glibc waits for a condition, a semaphore or a thread with FUTEX_WAIT_BITSET. Its malloc reads files in
 * /proc, which never sleep. */
bool wait_is_outside_allocator(const struct call *call, bool has_returned)
{
    if (call->number == SYS_futex)
        return is_futex(call, FUTEX_WAIT_BITSET);
    if (call->number == SYS_read)
        return !has_returned;
    return wait_kind_of(call) != WAIT_FRAGILE || call->number == SYS_sendto || call->number == SYS_sendmsg;
}

/* "NUMBER ARGUMENT... SP PC", "-1 SP PC" outside a call, or "running". */
bool sleep_parse(const char *text, struct sleep *out)
{
    char *rest;
    *out = (struct sleep){.call.number = strtol(text, &rest, 10)};
    if (rest == text)
        return false;
    for (size_t i = 0; out->call.number != CALL_NONE && i < ARRAY_LEN(out->call.arguments); i++)
        out->call.arguments[i] = strtoull(rest, &rest, 16);
    out->sp = strtoull(rest, &rest, 16);
    out->pc = strtoull(rest, &rest, 16);
    return true;
}
