/* Tells a signal that was sent to the launcher alone from one sent to its whole process group, as by a
 * terminal, by "kill %1" or by "kill 0". The command has had the second kind already.
 *
 * Nothing in a signal says which it is. So an idle process stands in the group with every signal blocked,
 * and is asked whether it got the same one. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct group_signals {
    pid_t pid; /* Or -1 if it could not start: it then sees nothing. */
    int channel;
};

/* The caller has every signal blocked, and no other thread. The idle process ends when the caller does. */
void group_signals_init(struct group_signals *group_signals);
void group_signals_deinit(struct group_signals *group_signals);

/* Ask once for each signal that arrives. */
bool group_signals_saw(const struct group_signals *group_signals, const siginfo_t *signal);
