/* Frames for bare addresses, in formats that list what the process had mapped. */
#pragma once

#include "profile/builder.h"

struct mapping {
    uint64_t start, limit, file_offset;
    uint32_t module; /* Set by mapping_add_module. */
};

/* The path comes from builder_text. A mapping with none, such as a JIT's, belongs to no module. */
void mapping_add_module(struct mapping *mapping, struct builder *builder, struct module module);

/* It is the same in every process that runs the file, and a debug file can name it. `mapping` may be NULL. */
uint32_t mapping_frame(const struct mapping *mapping, struct builder *builder, uint64_t address);
