/* Makes instrumented code call the agent's hooks, where the loader has bound it to glibc's empty ones. It
 * does that whenever glibc comes first in its order: in every plug-in that brings the agent with it, and in a
 * program that is linked with -lc before the agent. _exit and exec are bound to the agent's
 * wrappers likewise. What anyone else has defined is left alone. */
#pragma once

#include "base/base.h"

/* In every loaded file. Once, first. Returns whether another file than the agent's now depends on it. */
bool rebind_all(void);

/* In the library that holds `address`, which the calling thread is loading. */
void rebind_library(uintptr_t address);
