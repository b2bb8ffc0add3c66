/* All that is kept of a debug file, and how it travels from the process that reads the file to the server. */
#pragma once

#include "symbols/block.h"
#include "symbols/tables.h"

struct debug_index {
    const char *build_id; /* In hexadecimal. */
    enum debug_level level;
    uint64_t function_count; /* In the symbol table. */
    int64_t code_bias;       /* See elf_file_code_bias. */
    const char *warning;     /* Why the level is lower than it might be; or empty. */
    GArray *blocks;          /* struct block. The first is at address 0. */
};

void debug_index_write(const struct debug_index *index, GString *out);

/* Trusts nothing: false unless every block decodes. The result points into `in`. */
bool debug_index_read(struct arena *arena, struct cursor in, struct debug_index *out);

bool is_build_id(const char *text);
