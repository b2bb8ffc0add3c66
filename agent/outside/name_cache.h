/* The names that addresses have been given. An idle process is at the same few in every upload, and to name
 * even one, the whole of a symbol table has to be read. For the collector's thread. */
#pragma once

#include "elf/symtab.h"

/* Answers the queries that it can, as symtab_lookup would, and moves them to the end. Returns how many are
 * left. */
size_t name_cache_answer(uint32_t module, struct symtab_query *queries, size_t count);

/* Copies answers, those with no name included. When it is full, it starts afresh. */
void name_cache_add(uint32_t module, const struct symtab_query *queries, size_t count);

/* For when a module has come by better names. */
void name_cache_empty(void);
