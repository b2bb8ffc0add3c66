/* Frames for bare addresses, in formats that list what the process had mapped. */
#pragma once

#include "profile/builder.h"

struct mapping {
    uint64_t start, limit, file_offset;
    bool is_as_linked; /* Its `file_offset` is instead the address that its start was linked at. */
    uint32_t module;   /* Set by mapping_add_module. */
};

/* What the kernel adds to the path of a file that has been deleted or replaced. */
#define DELETED_SUFFIX " (deleted)"

/* A mapping with no path, such as a JIT's, belongs to no module. */
void mapping_add_module(struct mapping *mapping, struct builder *builder, struct module module);

/* It is the same in every process that runs the file, and a debug file can name it. `mapping` may be NULL. */
uint32_t mapping_frame(const struct mapping *mapping, struct builder *builder, uint64_t address);
