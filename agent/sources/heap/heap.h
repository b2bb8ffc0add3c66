/* What the rest of the agent knows of the heap's hooks. sources/heap/shim_api.h declares the hooks
 * themselves. */
#pragma once

#include "base/base.h"

/* Whether an image is the heap's shim. */
bool heap_is_shim(uint32_t image);

/* The parent goes on reporting what a child inherits. */
void heap_after_fork(void);
