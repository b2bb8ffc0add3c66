/* The named functions of a file. */
#pragma once

#include "plan/object.h"
#include "plan/scratch.h"

struct symbol {
    const char *name;
    uint32_t offset;
    uint32_t size_bytes; /* or 0, as for a symbol with no type, which may be data */
    bool is_global;
    bool is_indirect; /* the code is not the function, but chooses one of its versions for the loader */
};

struct symbols {
    ARRAY(struct symbol) all;
};

/* From the debug file's table, or else the file's own, or else its dynamic one. */
struct symbols symbols_read(const struct object *object);

/* Of two names for the same code, whether a programmer would rather write the first: "read", not "__read". */
bool symbol_is_better(const struct symbol *symbol, const struct symbol *other);
