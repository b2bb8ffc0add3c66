/* Whether a process's seccomp filters let the stub and the library make their system calls. */
#pragma once

#include "outside/attach/inject.h"
#include "outside/attach/target.h"
#include "outside/attach/tracee.h"

/* Reads the filters of a stopped thread, which `status` describes. If they will not do, or cannot be read,
 * says so and returns false. */
bool confinement_permits(const struct tracee *tracee, const struct status *status,
                         const struct injection *injection, struct outcome *out);

/* The library runs on every thread, but the filters of only one can be read without stopping the others. */
bool confinement_is_same_on_all_threads(const struct target *target, struct outcome *out);
