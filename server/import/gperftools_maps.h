/* The copy of /proc/self/maps that ends a gperftools profile. */
#pragma once

#include "import/mapping.h"

/* An array of struct mapping, for the code that it lists. Their modules are in the builder. */
const GArray *gperftools_maps_read(struct arena *arena, struct builder *builder, struct cursor text);

/* NULL if the address is in none. */
const struct mapping *gperftools_maps_find(const GArray *mappings, uint64_t address);
