/* The child that reads symbol tables for the collector. See outside/parser_child.h. */
#pragma once

#include "elf/image.h"

#define SYMBOL_CHILD_NAME "ember-symbols"

/* It comes with a descriptor, and is followed by `count` addresses of 64 bits, in order. */
struct symbol_request {
    struct image image; /* that the file must hold; zeroed, for any ELF file */
    uint64_t count;
};

enum symbol_verdict {
    SYMBOLS_READ,
    SYMBOLS_ABSENT,
    SYMBOLS_CHANGED, /* the file no longer holds the image */
    SYMBOLS_FAILED,  /* the child has died, or taken too long */
};

/* It is followed by a struct symbol_answer for each address, if the symbols were read. */
struct symbol_reply {
    uint64_t verdict;
    uint64_t size_bytes; /* of what follows */
};

/* It is followed by the name, which has no terminator. */
struct symbol_answer {
    uint64_t function;
    uint64_t name_bytes; /* 0 if there is none, or SYMBOL_AS_BEFORE */
};

#define SYMBOL_AS_BEFORE UINT64_MAX
#define SYMBOL_MOST_REPLY_BYTES (64 * MIB)

/* For the start of main. If this process is that child, it does its work and never returns. */
void symbol_child_run_if_meant(void);
