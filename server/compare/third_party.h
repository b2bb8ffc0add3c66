/* Code that a program's authors seldom change, and so is seldom to blame for costing more. */
#pragma once

#include "merge/functions.h"

/* Of the C and C++ libraries, an allocator, the kernel or Go's runtime; or a marker such as [truncated]. */
bool function_is_third_party(struct functions *functions, uint32_t function);
