/* Getting the profile out before the process ends, becomes another program or loses its files. Whatever waits
 * for the reporter is signal-safe, and does nothing unless the agent is running in this very process. It
 * waits while the reporter is at work encoding, and then EXIT_TIMEOUT_NS at most. */
#pragma once

#include "base/clock.h"
#include "base/config.h"

#define EXIT_TIMEOUT_NS (1850 * MILLISECOND_NS)

/* Once, on the thread that starts the agent; with each new config; and at each start, in a child too. */
void shutdown_init(void);
void shutdown_configure(const struct config *config);
void shutdown_begin_run(void);

/* For the reporter, once libcurl has been set up for an https URL. */
void shutdown_on_tls_ready(void);

/* As ember_stop. */
int shutdown_stop(void);

/* Send what is worth sending. An exec may fail, so the agent runs on, and errno is kept. */
void shutdown_before_exit(void);
void shutdown_before_exec(void);

/* For the handler of a signal that is about to end the process. It waits less than an exit does. Only the
 * first thread to call it returns, and from then on neither of the two above does. */
void shutdown_before_death(void);
bool shutdown_is_dying(void);

/* Load and open what cannot be had afterwards. Both keep errno. */
void shutdown_before_fork(void);
void shutdown_before_new_root(void);
