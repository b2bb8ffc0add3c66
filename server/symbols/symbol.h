/* From a raw symbol to the names that people read. Both results are printable. */
#pragma once

#include "base/arena.h"

/* The demangler keeps its tables on the stack, and for a contrived symbol they grow with the square of its
 * length. Longer symbols are left mangled, and a thread that names symbols needs this much address space. */
#define SYMBOL_MAX_MANGLED_BYTES 8192
#define SYMBOL_STACK_BYTES ((size_t)256 << 20)

/* Appends what makes a function the same across builds: its demangled name, with no clone suffix or Rust
 * hash. */
void symbol_append_name(GString *out, const char *symbol);

/* The name with no templates, parameters or return type. One that is not C++ or Rust is left whole. */
const char *symbol_short_name(struct arena *arena, const char *symbol);
