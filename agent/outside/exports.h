/* The last resort for a module whose file is not to be had: the symbols that it exports are in memory. */
#pragma once

#include "observe/process.h"

/* Copies them from the image at `start` into a small ELF file in memory, if they take no more than
 * `*bytes`, which is then set to what they do take. Returns a descriptor, or -1. */
int exports_copy(struct process *process, const struct image *image, uintptr_t start, size_t *bytes);
