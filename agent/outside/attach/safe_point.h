/* Whether a stopped thread may call dlopen where it is. */
#pragma once

#include "outside/attach/context.h"
#include "outside/attach/survey.h"

/* True if no frame of its stack may hold a lock of the allocator or the loader, or be half way through a
 * change of their state, and if it is on its own stack, with `stack_bytes` to spare. */
bool safe_point_is_here(struct survey *survey, const struct tracee *tracee, const struct context *context,
                        size_t stack_bytes);
