/* The mappings of the host's code that have been written to. Under the same locks as code_writer.h. */
#pragma once

#include <sys/mman.h>

#include "base/base.h"

#define PROT_CODE (PROT_READ | PROT_EXEC)

struct span {
    uintptr_t start, end;
};

struct code_mapping {
    struct span span;

    /* Of the change that is under way. */
    struct span expected; /* holds all the writes */
    unsigned expected_writes;
    bool is_checked, is_intact;
};

/* NULL if none has been added there. */
struct code_mapping *code_mappings_find(uintptr_t address);

/* Looks up the mapping that holds a page. It is taken to be the page alone unless it is plain code. */
struct code_mapping *code_mappings_add(struct span page);

/* Whether it is still one mapping of a file, with the same bounds. The host may have moved its code to huge
 * pages, or changed the protection of a part. Ask while none of it is open: the answer holds until the change
 * ends. */
bool code_mapping_is_intact(struct code_mapping *mapping);
void code_mappings_end_change(void);

void code_mappings_forget(uintptr_t start, uintptr_t end);
