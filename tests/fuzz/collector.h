/* The fuzz targets of the collector, which reads what a hostile process has written. collector_seeds.py makes
 * their inputs. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The input of the first is a series of these: a process's shared memory, less what is zero. */
struct memory_line {
    uint32_t offset;
    uint8_t phase;  /* it is written after this many of the collector's rounds */
    uint8_t habits; /* of the process, in the first line: a mask of enum habit */
    uint16_t unused;
    uint64_t words[8];
};

enum habit {
    HABIT_OTHER_NAMESPACE = 1 << 0, /* so its threads cannot be seen to have gone */
    HABIT_SLEEPS = 1 << 1,          /* its newest thread is a real one, which is asleep */
    HABIT_IS_BRIEF = 1 << 2,        /* it ends before a harvest, and shares its batch with a sibling */
    HABIT_ASKS = 1 << 3,            /* it flushes, pauses and stops */
};

#define MEMORY_PHASES 4

typedef void upload_check(const uint8_t *body, size_t size_bytes, int64_t now_ms);

void fuzz_memory(const uint8_t *bytes, size_t size, upload_check *check);

/* The input is the registers, and then memory that starts with an ELF image and ends with a stack. */
void fuzz_walker(const uint8_t *bytes, size_t size);

/* The input is an ELF file, and also what a child that has been taken over says of it. */
void fuzz_symbols(const uint8_t *bytes, size_t size);

/* The input is an ELF file to plan. It is missing if the planner has not been built. */
__attribute__((weak)) void fuzz_plans(const uint8_t *bytes, size_t size);
