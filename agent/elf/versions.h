/* What a loaded file asks of other files. It must stay loaded meanwhile. Signal-safe. */
#pragma once

#include <link.h>

#include "base/base.h"

/* The name of each library that it needs, from index 0 on, and then NULL. */
const char *versions_library(const struct link_map *file, size_t index);

/* The first of the versions that it needs of a library, and the one after another. NULL if there is none. */
const Elf64_Vernaux *versions_first(const struct link_map *file, const char *library);
const Elf64_Vernaux *versions_next(const Elf64_Vernaux *version);

/* Whether it imports that very version of a library's function. */
bool versions_imports(const struct link_map *file, const char *library, const char *function,
                      const char *version);
