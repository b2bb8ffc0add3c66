/* The ways in which a program reads and sets a signal's action. See control/fatal_signals.h. A sanitizer
 * calls these before it is ready itself. */
#include "control/fatal_signals.h"
#include "interpose/interpose.h"

/* glibc has given up on sigset, but programs have not. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

WRAPPER int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    int result = NEXT(sigaction)(number, action, old);
    if (result == 0 && old)
        fatal_signals_hide(number, old);
    if (result == 0 && action)
        fatal_signals_review(number);
    return result;
}

static sighandler_t after_setting(int number, sighandler_t old)
{
    struct sigaction action = {.sa_handler = old};
    fatal_signals_hide(number, &action);
    fatal_signals_review(number);
    return action.sa_handler;
}

#define WRAP_SETTER(name, next)                                                                              \
    WRAPPER sighandler_t name(int number, sighandler_t handler)                                              \
    {                                                                                                        \
        return after_setting(number, NEXT(next)(number, handler));                                           \
    }

sighandler_t bsd_signal(int number, sighandler_t handler);

WRAP_SETTER(signal, signal)
WRAP_SETTER(bsd_signal, signal)
WRAP_SETTER(ssignal, signal)
WRAP_SETTER(sysv_signal, sysv_signal)
WRAP_SETTER(__sysv_signal, sysv_signal) /* what signal is in strict ISO C */
WRAP_SETTER(sigset, sigset)
