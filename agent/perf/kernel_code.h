/* The kernel as a module, whose functions are named by /proc/kallsyms. Their offsets are only serial numbers,
 * so that no upload gives away where the kernel is loaded. */
#pragma once

#include "observe/modules.h"

/* Takes some 50 ms. Returns false if the kernel hides its addresses, or there is no memory. */
bool kernel_code_load(struct modules *modules);

/* LOCATION_KERNEL if it is in no known function. */
struct location kernel_code_locate(uintptr_t address);
