/* What a debug file says about a range of addresses: all of them as it is read, or those of one block of its
 * index. Addresses are the file's own virtual ones. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/intern.h"

/* Deeper inlined calls count as part of their caller, and longer names and paths are cut. */
#define MAX_SCOPE_DEPTH 255
#define MAX_DEBUG_TEXT_BYTES 65535

/* A file is the number of a text. Line 0 is unknown. The discriminator tells apart the basic blocks of a
 * line, which is how compilers key a sampled profile. */
struct place {
    uint32_t file, line, discriminator;
};

/* A function's own body, or one inlined call within it. Scope 0 is none, and a parent comes before its child.
 */
struct scope {
    uint32_t parent;
    uint32_t name;       /* A text: the symbol that an out-of-line copy has, or would have. */
    uint32_t start_line; /* Where the function is declared. */
    struct place call;   /* Where the parent calls it. */
};

/* Each of these two holds from its address up to the next one's. */
struct symbol_row {
    uint64_t address;
    uint32_t name; /* 0 between functions. */
};

struct code_row {
    uint64_t address;
    uint32_t scope; /* The innermost. */
    struct place place;
};

struct debug_tables {
    GArray *texts;   /* const char *. Text 0 is empty. */
    GArray *scopes;  /* struct scope */
    GArray *symbols; /* struct symbol_row, by ascending address. */
    GArray *code;    /* struct code_row, by ascending address. */
    struct intern_table *text_numbers;
};

/* Has only text 0 and scope 0, and lives as long as the arena. */
struct debug_tables *debug_tables_create(struct arena *arena);

uint32_t debug_tables_add_text(struct debug_tables *tables, const char *text, size_t size);

/* The row that holds at the address. Before the first, that is a row of zeros. */
struct symbol_row debug_tables_symbol_at(const struct debug_tables *tables, uint64_t address);
struct code_row debug_tables_code_at(const struct debug_tables *tables, uint64_t address);

/* In a sorted array of structs that open with an address, how many start at or before this one. */
size_t rows_up_to(const GArray *rows, uint64_t address);

static inline const char *debug_tables_text(const struct debug_tables *tables, uint32_t number)
{
    return g_array_index(tables->texts, const char *, number);
}

static inline struct scope *debug_tables_scope(const struct debug_tables *tables, uint32_t number)
{
    return &g_array_index(tables->scopes, struct scope, number);
}

/* How much a debug file tells. Each level includes those before it. The numbers are on disk. */
enum debug_level {
    DEBUG_NONE,
    DEBUG_SYMBOLS, /* The names of functions. */
    DEBUG_LINES,   /* Source lines, from DWARF that has a part in files which did not come with it. */
    DEBUG_DWARF,   /* Inlined calls. */
};

static inline const char *debug_level_name(enum debug_level level)
{
    return (const char *[]){"none", "symbols", "lines", "dwarf"}[level];
}
