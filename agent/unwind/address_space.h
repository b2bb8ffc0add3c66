/* The process whose stacks are being walked: this one, or one that a collector watches. */
#pragma once

#include "elf/images.h"
#include "unwind/row_cache.h"

#define CANCELLATION_MOST_HELPERS 16

/* Addresses that a process can tell of itself, and that no table gives. Each may be 0. */
struct landmarks {
    uintptr_t main_stack_end;
    uintptr_t context_start;          /* where a coroutine of makecontext returns to */
    uintptr_t hooks_start, hooks_end; /* the agent's hooks */
    /* See unwind/cancellation.h. */
    uintptr_t libc_start, libc_code_start, libc_code_end;
    uintptr_t cancellation_helpers[CANCELLATION_MOST_HELPERS];
};

/* What a collector can work out from an image's file, for code that .eh_frame_hdr leaves out. */
struct fallback_rules {
    struct cfi_index index;
    /* For code that this leaves out too. It may correct the location's function. */
    struct row (*find_row)(struct fallback_rules *rules, struct location *location, bool pc_is_exact);
};

struct address_space {
    /* Returns the image that holds an address, and sets `*mapping`; or NULL, and sets an empty one. */
    const struct image *(*find)(struct address_space *space, uintptr_t address, struct mapping *mapping);
    /* Both it and its result may be NULL. */
    struct fallback_rules *(*find_fallback)(struct address_space *space, uint32_t image);
    /* May be NULL. Steps out of code that the agent has made, and returns whether it was in any. */
    bool (*leave_stub)(struct registers *registers);
    struct foreign_memory *foreign; /* NULL for this process */
    uint32_t permanent_images;      /* those up to this number can be read in place, and never move */
    struct row_cache *rows;
    struct landmarks landmarks;
};

extern struct address_space own_address_space __attribute__((visibility("hidden")));

/* Once, before any walk of this process. It leaves the hooks' landmarks to the caller. */
void own_address_space_init(void);
