/* Whether the agent's libraries, and those that they need, could be loaded into a program that this process
 * starts now. The root folder or the user may have changed since the process itself started. */
#pragma once

#include "base/base.h"

/* `library` is a path, or NULL for the one that this process has. Signal-safe, and no cancellation point. May
 * change errno. */
bool needs_are_met(const char *library);
