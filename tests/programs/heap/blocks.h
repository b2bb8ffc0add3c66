/* Blocks of a mebibyte, early in a program, are all sampled and stand for themselves. */
#pragma once

#include "../program.h"

#define MIB ((size_t)1 << 20)

/* Hides a block from the optimiser, and keeps the call that made it from being a jump. */
static inline __attribute__((always_inline)) void *used(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}
