/* Numbers call paths. Path 0 is the empty one, and a parent's number is lower than its child's. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct path {
    uint32_t parent;
    uint32_t frame;
};

/* Callers read `paths` and `count`. Adding a path may move `paths`. */
struct path_table {
    struct path *paths;
    uint32_t count;

    uint32_t *slots; /* Path numbers, by open addressing; 0 is free. Never more than half full. */
    unsigned slot_bits;
    uint64_t seed;
};

/* Holds path 0, and lives as long as the arena. */
struct path_table *path_table_create(struct arena *arena);

/* The number of `parent` followed by `frame`, which is `count` before the call if the path is new. */
uint32_t path_table_intern(struct path_table *table, uint32_t parent, uint32_t frame);

size_t path_table_size_bytes(const struct path_table *table);
