/* Gets the last interval out when a signal kills the host, which then dies as it would have.
 *
 * A handler of the agent's stands in for each default action that is fatal. The wrappers of sigaction and its
 * kin hide that from the host, so where the host does not call them, as when dlopen has brought the agent,
 * nothing is installed. The handler makes system calls: remove it before a filter that may forbid them. */
#pragma once

#include <signal.h>

#include "base/base.h"

/* Once, first. It calls the dynamic loader. */
void fatal_signals_init(void);

/* Once the agent has begun to report for itself, in a child of fork too; and when it has stopped. */
void fatal_signals_install(void);
void fatal_signals_remove(void);

/* The rest is for the wrappers. It is signal-safe, and keeps errno. */

/* Turns an action that the C library has returned into the one that the host would have found. */
void fatal_signals_hide(int number, struct sigaction *action);

/* After the host has set an action. */
void fatal_signals_review(int number);
