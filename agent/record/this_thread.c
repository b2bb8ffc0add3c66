#include "record/this_thread.h"

#include <signal.h>

#include "base/kernel.h"

_Thread_local struct thread_locals this_thread __attribute__((tls_model("initial-exec")));

/* Not pthread_sigmask, which never blocks the signal that the CPU timers use. */
static bool signal_mask_set(const uint64_t *mask, uint64_t *old_mask)
{
    return KERNEL(rt_sigprocmask, SIG_SETMASK, mask, old_mask, sizeof *mask) == 0;
}

struct critical_section critical_section_begin(void)
{
    /* SIGSYS stays open: a sandbox that traps a system call kills a thread that has it blocked. */
    const uint64_t blocked = ~((uint64_t)1 << (SIGSYS - 1));
    struct critical_section section = {.pass = gate_enter(), .error = errno};
    section.holds_signals = signal_mask_set(&blocked, &section.signal_mask);
    section.active = this_thread.active;
    section.was_ignored = this_thread.is_ignored;
    this_thread.active = NULL;
    this_thread.is_ignored = true;
    return section;
}

void critical_section_end(const struct critical_section *section)
{
    this_thread.active = section->active;
    this_thread.is_ignored = section->was_ignored;
    if (section->holds_signals)
        signal_mask_set(&section->signal_mask, NULL);
    gate_leave(&section->pass);
    errno = section->error;
}
