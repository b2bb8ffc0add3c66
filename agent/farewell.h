/* Getting the profile out before the process ends, becomes another program or loses its files.
 * Whatever waits for the reporter is signal-safe, does nothing unless the agent is running in this
 * very process. It waits while the reporter is at work encoding, and then PATIENCE_NS at most. */
#pragma once

#include "base/clock.h"
#include "config.h"

#define PATIENCE_NS (1850 * MILLISECOND_NS)

/* Once, on the thread that starts the agent; with each new config; and at each start, in a child too. */
void farewell_init(void);
void farewell_configure(const struct config *config);
void farewell_begin_run(void);

/* For the reporter, once libcurl has been set up for an https URL. */
void farewell_on_tls_ready(void);

/* As ember_stop. */
int farewell_stop(void);

/* Send what is worth sending. An exec may fail, so the agent runs on, and errno is kept. */
void farewell_before_exit(void);
void farewell_before_exec(void);

/* Load and open what cannot be had afterwards. Both keep errno. */
void farewell_before_fork(void);
void farewell_before_new_root(void);
