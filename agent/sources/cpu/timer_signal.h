/* The signal with which glibc makes setuid reach every thread. glibc keeps it from the program: sigfillset
 * leaves it out, pthread_sigmask will not block it and sigaction refuses it. So, unlike SIGPROF, it cannot be
 * reset to a fatal default, taken over, masked, or read by the host's sigwait or signalfd. glibc's own uses
 * come from tgkill, and are passed on to its handler. */
#pragma once

#include <signal.h>

#include "base/base.h"

#define TIMER_SIGNAL (__SIGRTMIN + 1)

/* Has timers' signals go to `on_timer`, with all other signals held. Returns whether they do. glibc installs
 * its own handler as it creates a process's first thread, so this must then be called again; otherwise that
 * costs no system call. Signal-safe. */
bool timer_signal_handle(void (*on_timer)(const siginfo_t *info, ucontext_t *context));

/* How many threads are in `on_timer` now. */
unsigned timer_signal_handlers_running(void);

/* In a child, which glibc may take for a process that has never had a thread. */
void timer_signal_leave_parent(void);
