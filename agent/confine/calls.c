#include "confine/calls.h"

#include <curl/curlver.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "confine/filter.h"
#include "confine/probe.h"

#ifdef __x86_64__
#define OLD_OR_NEW(old, new) TRIAL(old)
#else
#define OLD_OR_NEW(old, new) TRIAL(new)
#endif

#define FILES (USE_READING_PROGRAMS | USE_REPORTER)

static const struct call {
    struct trial trial;
    unsigned uses;
} calls[] = {
    {TRIAL(clock_gettime), USE_RECORDING | USE_REPORTER},
    {TRIAL(close), USE_RECORDING | FILES},
    {TRIAL(futex), USE_RECORDING | USE_REPORTER},
    {TRIAL(getpid), USE_RECORDING | USE_REPORTER},
    {TRIAL(gettid), USE_RECORDING | USE_REPORTER},
    {TRIAL(madvise), USE_RECORDING | USE_REPORTER},
    {TRIAL(mmap), USE_RECORDING | USE_REPORTER},
    {TRIAL(mprotect), USE_RECORDING | USE_REPORTER},
    {TRIAL(munmap), USE_RECORDING | USE_REPORTER},
    {TRIAL(rt_sigaction), USE_RECORDING | USE_FATAL_SIGNALS | USE_NEW_THREADS},
    {TRIAL(rt_sigprocmask), USE_RECORDING | USE_FATAL_SIGNALS | USE_REPORTER},
    {TRIAL(rt_sigreturn), USE_RECORDING | USE_FATAL_SIGNALS},
    {TRIAL(sigaltstack), USE_RECORDING},
    {TRIAL(timer_create), USE_RECORDING},
    {TRIAL(timer_delete), USE_RECORDING},
    {TRIAL(timer_settime), USE_RECORDING},

    {TRIAL(capget), USE_OPTIONAL},
    {TRIAL(capset), USE_OPTIONAL},
    {TRIAL(clock_getres), USE_OPTIONAL},
    {TRIAL(close_range), USE_OPTIONAL},
    {TRIAL(connect), USE_OPTIONAL | USE_HTTP},
    {TRIAL(faccessat), USE_OPTIONAL},
    {TRIAL(fcntl), USE_OPTIONAL | USE_SPOOL | USE_HTTP},
    {TRIAL(fstat), USE_OPTIONAL},
    {TRIAL(ftruncate), USE_OPTIONAL | USE_SPOOL},
    {TRIAL(geteuid), USE_OPTIONAL | USE_SPOOL},
    {TRIAL(getppid), USE_OPTIONAL},
    {TRIAL(getsockopt), USE_OPTIONAL | USE_HTTP},
    {TRIAL(membarrier), USE_OPTIONAL | USE_OUTSIDE},
    {TRIAL(memfd_create), USE_OPTIONAL},
    {TRIAL(mlock2), USE_OPTIONAL},
    {TRIAL(mremap), USE_OPTIONAL | USE_REPORTER},
    {TRIAL(munlock), USE_OPTIONAL},
    {TRIAL(openat), USE_OPTIONAL | FILES},
    {TRIAL(ppoll), USE_OPTIONAL},
    {TRIAL_WITH(prctl, PR_GET_NAME), USE_OPTIONAL},
    {TRIAL_WITH(prctl, PR_SET_NAME), USE_OPTIONAL},
    {TRIAL_WITH(prctl, PR_SET_PTRACER, 0), USE_OPTIONAL},
    {TRIAL(prlimit64), USE_OPTIONAL},
    {TRIAL(process_vm_readv), USE_OPTIONAL | USE_OUTSIDE},
    {TRIAL(read), USE_OPTIONAL | USE_REPORTER},
    {TRIAL(readlinkat), USE_OPTIONAL},
    {TRIAL(rt_sigpending), USE_OPTIONAL},
    {TRIAL(sendmsg), USE_OPTIONAL},
    {TRIAL_WITH(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), USE_OPTIONAL | USE_HTTP},
    {TRIAL(tgkill), USE_OPTIONAL | USE_FATAL_SIGNALS | USE_REPORTER},
    {TRIAL(write), USE_OPTIONAL | USE_REPORTER},

    {TRIAL(newfstatat), FILES},
    {TRIAL(pread64), FILES},
    {TRIAL(rt_tgsigqueueinfo), USE_FATAL_SIGNALS},
    {TRIAL(set_robust_list), USE_NEW_THREADS},
    {TRIAL(rseq), USE_NEW_THREADS},
    {TRIAL(brk), USE_REPORTER},
    {TRIAL(getdents64), USE_REPORTER},
    {TRIAL(getrandom), USE_REPORTER},
    {TRIAL(uname), USE_REPORTER},
    {OLD_OR_NEW(mkdir, mkdirat), USE_FOLDER | USE_SPOOL},
    {TRIAL(renameat), USE_FOLDER | USE_SPOOL},
    {TRIAL(unlinkat), USE_SPOOL},
    {TRIAL(utimensat), USE_SPOOL},
    {TRIAL(lseek), USE_SPOOL | USE_HTTP},

    {TRIAL_WITH(socket, AF_INET, SOCK_STREAM, 0), USE_HTTP},
    {TRIAL_WITH(socket, AF_INET6, SOCK_DGRAM, 0), USE_HTTP},
#if LIBCURL_VERSION_NUM >= 0x080900
    {TRIAL(eventfd2), USE_HTTP},
#else
    {TRIAL_WITH(socketpair, AF_UNIX, SOCK_STREAM, 0), USE_HTTP},
#endif
    {TRIAL(getpeername), USE_HTTP},
    {TRIAL(getsockname), USE_HTTP},
    {OLD_OR_NEW(poll, ppoll), USE_HTTP},
    {TRIAL(recvfrom), USE_HTTP},
    {TRIAL(sendto), USE_HTTP},
    {TRIAL(setsockopt), USE_HTTP},
    {TRIAL(sysinfo), USE_HTTP},
    {TRIAL(bind), USE_NAMES},
    {TRIAL(ioctl), USE_NAMES},
    {TRIAL(recvmsg), USE_NAMES},
    {TRIAL(sendmmsg), USE_NAMES},

    {TRIAL(openat2), USE_OUTSIDE},
    {TRIAL(perf_event_open), USE_OUTSIDE},
    {TRIAL(pidfd_open), USE_OUTSIDE},
};

_Static_assert(ARRAY_LEN(calls) <= PROBE_MAX_TRIALS, "one probe can try them all");

#define CALLS_EACH(call) for (const struct call *(call) = calls; (call) < calls + ARRAY_LEN(calls); (call)++)

/* In a set, clone3 stands for whichever call glibc would start a thread with. */
bool calls_avoid(const struct call_set *fatal, unsigned uses)
{
    CALLS_EACH (call)
        if (call->uses & uses && call_set_has(fatal, call->trial.call))
            return false;
    return !(uses & USE_NEW_THREADS && call_set_has(fatal, SYS_clone3));
}

static bool is_fatal(const struct sock_fprog *filter, uint32_t call)
{
    bool must_succeed = call == SYS_rt_sigreturn;
    return !filter || filter_judge(filter, call) >= (must_succeed ? VERDICT_REFUSES : VERDICT_HARMS);
}

/* glibc aborts if a new thread is refused an rseq that the first one was granted. */
static bool is_fatal_to_start_threads(const struct sock_fprog *filter)
{
    enum verdict newest = filter_judge(filter, SYS_clone3);
    return newest == VERDICT_HARMS || (newest == VERDICT_REFUSES && is_fatal(filter, SYS_clone)) ||
           filter_judge(filter, SYS_rseq) != VERDICT_ALLOWS;
}

void calls_judge(const struct sock_fprog *filter, struct call_set *fatal)
{
    CALLS_EACH (call)
        if (call->uses != USE_OUTSIDE && is_fatal(filter, call->trial.call))
            call_set_add(fatal, call->trial.call);
    if (!filter || is_fatal_to_start_threads(filter))
        call_set_add(fatal, SYS_clone3);
}

int calls_probe(unsigned uses, struct call_set *fatal)
{
    struct trial trials[ARRAY_LEN(calls)];
    bool has_killed[ARRAY_LEN(calls)];
    size_t count = 0;
    CALLS_EACH (call)
        if (call->uses & uses)
            trials[count++] = call->trial;
    int error = probe_run(trials, count, has_killed);
    for (size_t i = 0; i < count && !error; i++)
        if (has_killed[i])
            call_set_add(fatal, trials[i].call);
    return error;
}
