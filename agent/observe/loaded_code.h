/* A process as an address space to walk stacks in, from another thread or another process. Its code is found
 * in /proc, or told of by perf_event_open. Its memory is copied by the kernel, but for the code and tables
 * that a collector outside can read from the modules' files. */
#pragma once

#include "observe/modules.h"

struct loaded_code {
    struct address_space space; /* whose images are modules */
    struct foreign_memory memory;
    struct process *process;
    pid_t tid;           /* of a thread that is alive, to read memory through */
    uint64_t checked_ns; /* when that was known to be one of the process's */
    unsigned copies_left;
    struct table regions;   /* the executable ones, by address */
    struct mapping current; /* the last that was found */
    uint32_t image_moves;   /* the recorder's count when they were listed */
    uint64_t listed_ns, listing_ns;
};

void loaded_code_init(struct loaded_code *code, struct process *process);
void loaded_code_deinit(struct loaded_code *code);

/* Before `memory` is used. Nothing can be copied unless that is one of the process's threads. */
void loaded_code_aim(struct loaded_code *code, pid_t tid);

/* The same, before a walk of that thread. Returns NULL if there is no memory. */
struct address_space *loaded_code_enter(struct loaded_code *code, pid_t tid);

/* The same for a stack that was copied some time ago, which calls for no new list. */
struct address_space *loaded_code_enter_as_known(struct loaded_code *code, pid_t tid);

/* Adds an executable mapping as it was made, in place of whatever was there. */
void loaded_code_add(struct loaded_code *code, struct region mapped);

/* For a child of fork. */
void loaded_code_inherit(struct loaded_code *code, const struct loaded_code *parents);

/* After a walk has met code that is in no known region. Lists them again, unless that has cost too much
 * lately, and returns whether it did. */
bool loaded_code_relist(struct loaded_code *code, uintptr_t unknown);

/* These are for the functions of the same names in observe/process.h. */
typedef void module_visit(void *context, uint32_t module, uintptr_t start);
void loaded_code_each_module(const struct loaded_code *code, module_visit *visit, void *context);
void loaded_code_forget_module(struct loaded_code *code, uint32_t module);
