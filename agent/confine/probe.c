#include "confine/probe.h"

#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/kernel.h"

/* What each child does before its trials. Any of these can be fatal too, and the next child then skips it. */
enum {
    STEP_LIMIT_CORE,
    STEP_FORBID_DUMP,
    STEP_BLOCK_SIGNALS,
    STEP_WAIT, /* on the parent's behalf */
    FIRST_TRIAL,
};

/* Shared with the children. */
struct progress {
    volatile size_t step; /* the one that is being taken */
    size_t resume_at;
    bool is_fatal[FIRST_TRIAL + PROBE_MAX_TRIALS];
};

/* glibc's own, which nobody wraps. */
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

static void set_blocked(uint64_t signals)
{
    KERNEL(rt_sigprocmask, SIG_SETMASK, &signals, NULL, sizeof signals);
}

static void prepare(size_t step)
{
    /* With a limit of 0, the kernel would still pipe a core to a program. */
    const struct rlimit one_byte = {1, 1};
    if (step == STEP_LIMIT_CORE)
        KERNEL(prlimit64, 0, RLIMIT_CORE, &one_byte, NULL);
    else if (step == STEP_FORBID_DUMP)
        KERNEL(prctl, PR_SET_DUMPABLE);
    else if (step == STEP_BLOCK_SIGNALS) /* A trap then kills, and runs no handler of the host's. */
        set_blocked(UINT64_MAX);
    else
        KERNEL(wait4, -1, NULL, __WCLONE, NULL);
}

static UNSANITIZED void do_nothing(int number)
{
    (void)number;
}

static void return_from_a_handler(void)
{
    __sigaction(SIGURG, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    set_blocked(~(1ULL << (SIGURG - 1)));
    long self = KERNEL(getpid);
    KERNEL(tgkill, self, self, SIGURG);
}

static void try(const struct trial *trial)
{
    long arguments[] = {-1, -1, -1};
    for (size_t i = 0; i < trial->argument_count; i++)
        arguments[i] = trial->arguments[i];
    if (trial->call == SYS_rt_sigreturn)
        return_from_a_handler();
    else
        kernel_call(arguments[0], arguments[1], arguments[2], -1, -1, -1, trial->call);
}

static _Noreturn void be_child(struct progress *progress, const struct trial *trials, size_t count)
{
    for (progress->step = 0; progress->step < FIRST_TRIAL; progress->step++)
        if (!progress->is_fatal[progress->step])
            prepare(progress->step);
    for (progress->step = progress->resume_at; progress->step < FIRST_TRIAL + count; progress->step++)
        try(&trials[progress->step - FIRST_TRIAL]);
    KERNEL(exit_group, 0);
    __builtin_trap();
}

/* Returns in the parent once the child has ended. The child has memory of its own, or older kernels would
 * kill the parent with it. clone3 comes first, as in pthread_create: a filter cannot see its flags, and so
 * cannot allow it for threads only. */
static long start_child(void)
{
    struct clone_args arguments = {.flags = CLONE_VFORK};
    long child = KERNEL(clone3, &arguments, CLONE_ARGS_SIZE_VER0);
    return child >= 0 ? child : KERNEL(clone, CLONE_VFORK);
}

static void reap(long child)
{
    while (KERNEL(wait4, child, NULL, __WCLONE, NULL) == -EINTR)
        continue;
}

static int run_children(struct progress *progress, const struct trial *trials, size_t count)
{
    long unreaped[FIRST_TRIAL + 1]; /* until a child has survived wait4 */
    size_t unreaped_count = 0;
    for (progress->resume_at = FIRST_TRIAL; progress->resume_at < FIRST_TRIAL + count;) {
        long child = start_child();
        if (child == 0)
            be_child(progress, trials, count);
        if (child < 0)
            return (int)-child;
        size_t last = progress->step;
        unreaped[unreaped_count++ % ARRAY_LEN(unreaped)] = child;
        while (last > STEP_WAIT && !progress->is_fatal[STEP_WAIT] && unreaped_count > 0)
            reap(unreaped[--unreaped_count]);
        /* Something other than the filter is killing them. */
        if (last < FIRST_TRIAL && progress->is_fatal[last])
            return ECHILD;
        if (last < FIRST_TRIAL + count)
            progress->is_fatal[last] = true;
        progress->resume_at = MAX(progress->resume_at, last + 1);
    }
    return 0;
}

int probe_run(const struct trial *trials, size_t count, bool *is_fatal)
{
    struct progress *progress = kernel_address(
        KERNEL(mmap, NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    if (!progress)
        return ENOMEM;
    int error = run_children(progress, trials, count);
    memcpy(is_fatal, progress->is_fatal + FIRST_TRIAL, count);
    KERNEL(munmap, progress, sizeof *progress);
    return error;
}
