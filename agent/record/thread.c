#include "record/thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

_Thread_local struct thread this_thread __attribute__((tls_model("initial-exec")));

/* Not pthread_sigmask, which never blocks the signal that the CPU timers use. */
static void signal_mask_set(const uint64_t *mask, uint64_t *old_mask)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, mask, old_mask, sizeof *mask);
}

struct hush hush_begin(void)
{
    /* SIGSYS stays open: a sandbox that traps a system call kills a thread that has it blocked. */
    const uint64_t blocked = ~((uint64_t)1 << (SIGSYS - 1));
    struct hush hush = {.error = errno};
    signal_mask_set(&blocked, &hush.signal_mask);
    hush.active = this_thread.active;
    hush.was_ignored = this_thread.is_ignored;
    this_thread.active = NULL;
    this_thread.is_ignored = true;
    return hush;
}

void hush_end(const struct hush *hush)
{
    this_thread.active = hush->active;
    this_thread.is_ignored = hush->was_ignored;
    signal_mask_set(&hush->signal_mask, NULL);
    errno = hush->error;
}
