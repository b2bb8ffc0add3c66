/* Why the kernel does not let us trace a process. */
#pragma once

#include "outside/attach/outcome.h"
#include "outside/attach/target.h"

/* For after EPERM or EACCES about that thread. Names what is missing, and returns false. */
bool refusal_explain(const struct target *target, pid_t tid, struct outcome *out);
