/* The collector's end of outside/symbol_child.h. For the collector's thread. */
#pragma once

#include "elf/symtab.h"
#include "outside/symbol_child.h"

/* So that it is ready by the first look-up. */
void symbol_reader_start(void);

/* As symtab_lookup, in a file that is borrowed. With an image, the file must still hold that. */
enum symbol_verdict symbol_reader_look_up(int file, const struct image *image, struct symtab_query *queries,
                                          size_t count);

/* Ends the child and waits for it, so that its time counts as the collector's. */
void symbol_reader_stop(void);

/* Fills in queries from the answers of a reply, which may be any bytes. Returns false, having named nothing,
 * if they make no sense. */
MUST_USE bool symbol_reader_decode(const char *answers, size_t size_bytes, struct symtab_query *queries,
                                   size_t count);
