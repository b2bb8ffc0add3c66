/* Reads memory that may not be there: a stack that the walker has been misled about, another
 * thread's, or a library that is being unloaded. Signal-safe. */
#pragma once

#include "base/base.h"

/* Memory that is not the calling thread's to read in place, such as another process's. */
struct foreign_memory {
    bool (*copy)(struct foreign_memory *memory, void *to, uintptr_t address, size_t bytes);
};

/* Addresses in [start, end) are known to stay mapped, and are read in place. The kernel copies
 * any others into `window`, and refuses where a load would fault. */
struct memory_reader {
    uintptr_t start, end;
    uintptr_t window_start, window_end;
    uint8_t *window;
    size_t window_bytes;
    struct foreign_memory *foreign; /* NULL for this process's own */
};

static inline void reader_reset(struct memory_reader *reader, uintptr_t start, uintptr_t end)
{
    reader->start = start;
    reader->end = end;
    reader->window_start = reader->window_end = 0;
}

/* Fills the window from `address` on, with `bytes` at least. */
bool reader_fetch(struct memory_reader *reader, uintptr_t address, size_t bytes);

/* Returns where `bytes`, no more than the window holds, can be read until the next call, or NULL. */
static ALWAYS_INLINE const void *reader_at(struct memory_reader *reader, uintptr_t address, size_t bytes)
{
    if (LIKELY(address >= reader->start && address < reader->end && reader->end - address >= bytes))
        return (const void *)address;
    bool is_in_window = address >= reader->window_start && address < reader->window_end &&
                        reader->window_end - address >= bytes;
    if (!is_in_window && !reader_fetch(reader, address, bytes))
        return NULL;
    return reader->window + (address - reader->window_start);
}

static ALWAYS_INLINE MUST_USE bool reader_read(struct memory_reader *reader, uintptr_t address, void *to,
                                               size_t bytes)
{
    const void *from = reader_at(reader, address, bytes);
    if (from)
        __builtin_memcpy(to, from, bytes);
    return from != NULL;
}

/* One read, of any size, with no reader. */
MUST_USE bool memory_copy(void *to, uintptr_t address, size_t bytes);

/* The part of a thread's own stack that is known to be mapped, which may be none. */
struct known_stack {
    uintptr_t start, end;
    uint8_t may_grow; /* the main thread's, whose extent is found by probing */
};

/* The main thread's stack pointer as the process started. */
static inline uintptr_t main_stack_end(void)
{
    extern void *__libc_stack_end __attribute__((visibility("default")));
    return (uintptr_t)__libc_stack_end;
}

struct known_stack known_stack_of_main(void);

/* Whether the stack may reach down to `sp`, which it does if no guard page lies between or that cannot be
 * told. It is then no longer known to be mapped. */
bool known_stack_may_reach(struct known_stack *stack, uintptr_t sp);

/* The same with no look at the memory, so from any thread. */
bool known_stack_may_hold(const struct known_stack *stack, uintptr_t sp);

/* For the thread itself: if `sp` is on that stack, has the reader read it in place from there up. */
void reader_own_stack(struct memory_reader *reader, struct known_stack *stack, uintptr_t sp);
