/* Finds function names in an ELF file's symbol table.
 *
 * The table is streamed with pread. Loading it, as libelf does, can take more than the agent's whole
 * memory cap; mapping it would kill the host with SIGBUS if someone overwrote the file. */
#pragma once

#include "base/base.h"

struct symtab_query {
    uint64_t address; /* in the file's own address space */
    char **name;      /* receives a string to free(); left alone if no function holds the address */

    /* The best symbol so far. */
    uint32_t name_offset;
    int rank;
};

/* Reorders the queries. A file that is not a sound ELF file gives no names. */
void symtab_lookup(int file, struct symtab_query *queries, size_t count);
