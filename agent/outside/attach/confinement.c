#include "outside/attach/confinement.h"

#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "confine/filter.h"

/* The thread cannot be put back without these. */
static const int vital_calls[] = {
    SYS_rt_sigprocmask,  SYS_rt_sigpending,   SYS_rt_sigaction, SYS_rt_sigreturn,
    SYS_rt_sigtimedwait, SYS_restart_syscall, SYS_gettid,       SYS_tkill};

/* Those of dlopen, and of the allocators that it may call. */
static const int loading_calls[] = {
    SYS_brk,         SYS_clock_gettime,     SYS_close,        SYS_fstat,   SYS_futex,
    SYS_getrandom,   SYS_madvise,           SYS_memfd_create, SYS_mmap,    SYS_mprotect,
    SYS_munmap,      SYS_newfstatat,        SYS_openat,       SYS_pread64, SYS_read,
    SYS_sched_yield, SYS_sched_getaffinity,
};

static bool permits_each(const struct sock_fprog *filter, const int *calls, size_t count, enum verdict worst,
                         struct outcome *out)
{
    for (size_t i = 0; i < count; i++)
        if (filter_judge(filter, (uint32_t)calls[i]) > worst)
            return outcome_fail(out, INJECT_UNSUITABLE, "its seccomp filter forbids system call %d",
                                calls[i]);
    return true;
}

/* A filter that forbids exec was installed by the process itself, which may have given each thread its own.
 */
static bool is_for_all_threads(const struct sock_fprog *filter, const struct status *status,
                               struct outcome *out)
{
    return status_number(status, "Threads", 10) == 1 || filter_judge(filter, SYS_execve) == VERDICT_ALLOWS ||
           outcome_fail(out, INJECT_UNSUITABLE, "its threads may each have a seccomp filter of their own");
}

bool confinement_permits(const struct tracee *tracee, const struct status *status,
                         const struct injection *injection, struct outcome *out)
{
    out->filter_count = 0;
    if (status_number(status, "Seccomp", 10) == SECCOMP_MODE_DISABLED)
        return true;
    struct sock_filter program[BPF_MAXINSNS];
    for (;; out->filter_count++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tracee->tid, (long)out->filter_count, program);
        if (length < 0)
            return (out->filter_count && errno == ENOENT) ||
                   outcome_fail(out, INJECT_UNSUITABLE,
                                errno == EACCES
                                    ? "it has a seccomp filter, and reading that takes CAP_SYS_ADMIN "
                                      "and no filter around Emberline"
                                    : "it is confined by seccomp in a way that cannot be read");
        struct sock_fprog filter = {(unsigned short)length, program};
        if (!permits_each(&filter, vital_calls, ARRAY_LEN(vital_calls), VERDICT_ALLOWS, out) ||
            !permits_each(&filter, loading_calls, ARRAY_LEN(loading_calls), VERDICT_REFUSES, out) ||
            !permits_each(&filter, injection->calls, injection->call_count, VERDICT_REFUSES, out) ||
            !is_for_all_threads(&filter, status, out))
            return false;
    }
}

struct census {
    const struct target *target;
    uint64_t fewest, most;
};

static bool count_filters(void *context, pid_t tid)
{
    struct census *census = context;
    struct status status;
    if (target_status(census->target, tid, &status) && *status_text(&status, "State") != 'Z') {
        uint64_t count =
            status_number(&status, "Seccomp", 10) + status_number(&status, "Seccomp_filters", 10);
        census->fewest = MIN(census->fewest, count);
        census->most = MAX(census->most, count);
    }
    return true;
}

bool confinement_is_same_on_all_threads(const struct target *target, struct outcome *out)
{
    struct census census = {target, UINT64_MAX, 0};
    target_each_thread(target, count_filters, &census);
    return census.most <= census.fewest ||
           outcome_fail(out, INJECT_UNSUITABLE, "its threads have different seccomp filters");
}
