/* Keeps a thread's shadow stack with the machine stack that the thread is on. No switch is announced, so a
 * hook works it out from its stack pointer. The calls of the stack that has been left are parked, and those
 * of the new one take their place. */
#pragma once

#include "record/recorder.h"

/* Both are for a hook that has begun, and that has interrupted none. They leave the shadow stack holding the
 * calls of the hook's machine stack. The first is for an entry or a value, and returns whether all those
 * calls are known to have ended. */
bool switches_follow_entry(struct recorder *recorder, const struct hook_call *call);
void switches_follow_exit(struct recorder *recorder, uintptr_t id, uintptr_t sp);

/* Leaves the calls of any fiber for other threads to go on with, and drops the thread's own. For the owner,
 * or after it has gone. */
void switches_leave(struct recorder *recorder);

/* In a child of fork, for a recorder that has taken over the shadow stack of the thread that forked. */
void switches_inherit(struct recorder *recorder);
