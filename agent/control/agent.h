/* Lets a wrapper make a call with the agent's threads out of the way. Each keeps errno. */
#pragma once

#include "control/agent_threads.h"

enum agent_hold {
    AGENT_NOT_HELD, /* it is not running in this process, or did not answer within 2 s */
    AGENT_HELD,     /* no other thread can start or park it */
    AGENT_PARKED,   /* the same, and its threads have ended; recording goes on */
};

enum agent_hold agent_hold(void);
enum agent_hold agent_park(enum agent_hold hold);

/* Starts the threads again if need be. In a child of fork there is nothing to release. */
void agent_release(enum agent_hold hold, enum capability_policy policy);
