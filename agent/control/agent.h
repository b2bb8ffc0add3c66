/* What the wrappers and fork handlers need of starting and stopping. */
#pragma once

#include "control/agent_threads.h"

/* From the agent's first constructor. Starts it if the environment asks for that. */
void agent_on_load(bool must_stay_loaded);

/* In a child. The first runs in a fork handler, and does not allocate; the second runs after all handlers. */
void agent_leave_parent(void);
void agent_start_in_child(void);

/* Starts the reporter if one is needed, and no other thread is starting or stopping the agent. Keeps errno.
 */
void agent_take_over(void);

/* These let a wrapper make a call with the agent's threads out of the way. Each keeps errno. */
enum agent_hold {
    AGENT_NOT_HELD, /* it is not running in this process, or did not answer within 2 s */
    AGENT_HELD,     /* no other thread can start or park it */
    AGENT_PARKED,   /* the same, and its threads have ended; recording goes on */
};

enum agent_hold agent_hold(void);
enum agent_hold agent_hold_even_if_idle(void);
enum agent_hold agent_park(enum agent_hold hold);

/* Starts the threads again if need be. In a child of fork there is nothing to release. */
void agent_release(enum agent_hold hold, enum capability_policy policy);
