/* Whether other processes run the same code as this one, as the workers of a server do, and what each patched
 * page then costs it. See sources/patch/page_copies.h. */
#pragma once

#include "observe/process.h"

struct code_sharing {
    uint32_t program; /* that it is counted as a user of, or 0 */
    bool has_been_reviewed, is_forked, is_shared;
    double page_cost; /* as a share of its CPU time */
};

void code_sharing_init(struct code_sharing *sharing, struct process *process);
void code_sharing_deinit(struct code_sharing *sharing, struct process *process);

/* Reads one file in /proc if the code is shared. */
void code_sharing_review(struct code_sharing *sharing, struct process *process);
