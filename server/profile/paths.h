/* Numbers call paths. Path 0 is the empty one, and a parent's number is lower than its child's. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/slots.h"

struct path {
    uint32_t parent;
    uint32_t frame;
};

/* Callers read `paths` and `count`. Adding a path may move `paths`.
 *
 * Once a stack leaves the known paths, each of its frames makes a path that comes straight after its parent.
 * Those are most paths, and are found by looking there. Only the rest, the branches, need a hash table. */
struct path_table {
    struct path *paths;
    uint32_t count, capacity;

    struct slots branches;
};

/* Holds path 0, and lives as long as the arena. */
struct path_table *path_table_create(struct arena *arena);

uint32_t path_table_intern_slowly(struct path_table *table, struct path path);

/* The number of `parent`, which is in the table, followed by `frame`. If that is new, it is `count` before
 * the call. */
static inline uint32_t path_table_intern(struct path_table *table, uint32_t parent, uint32_t frame)
{
    uint32_t next = parent + 1;
    if (next == table->count && next < table->capacity) {
        table->paths[table->count++] = (struct path){parent, frame};
        return next;
    }
    if (next < table->count && table->paths[next].parent == parent && table->paths[next].frame == frame)
        return next;
    return path_table_intern_slowly(table, (struct path){parent, frame});
}

size_t path_table_size_bytes(const struct path_table *table);
