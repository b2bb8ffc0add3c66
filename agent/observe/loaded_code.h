/* A process as an address space to walk stacks in, from another thread or another process. Its code is found
 * in /proc, and its memory is copied by the kernel. */
#pragma once

#include "observe/modules.h"

struct loaded_code {
    struct address_space space; /* whose images are modules */
    struct foreign_memory memory;
    struct process *process;
    pid_t tid;            /* of a thread that is alive, to read memory through */
    struct table regions; /* the executable ones, by address */
    uint32_t image_moves; /* the recorder's count when they were listed */
    uint64_t listed_ns, listing_ns;
};

void loaded_code_init(struct loaded_code *code, struct process *process);
void loaded_code_deinit(struct loaded_code *code);

/* Before a walk of that thread. Returns NULL if there is no memory. */
struct address_space *loaded_code_enter(struct loaded_code *code, pid_t tid);

/* After a walk has met code that is in no known region. Lists them again, unless that has cost too much
 * lately, and returns whether it did. */
bool loaded_code_relist(struct loaded_code *code, uintptr_t unknown);
