/* Numbers distinct byte strings from 0, in the order in which they are first seen. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/arena.h"

struct intern_table;

struct interned {
    const char *bytes; /* The table's own copy, with a NUL after it. */
    size_t size;
};

/* Lives as long as the arena. */
struct intern_table *intern_table_create(struct arena *arena);

/* The string is new if its number equals the count before the call. */
uint32_t intern(struct intern_table *table, const void *bytes, size_t size);
uint32_t intern_text(struct intern_table *table, const char *text);

/* Leaves *number as it is if the table lacks the string. */
bool intern_find(const struct intern_table *table, const void *bytes, size_t size, uint32_t *number);

uint32_t intern_count(const struct intern_table *table);
struct interned intern_get(const struct intern_table *table, uint32_t number);

/* A copy of the value of `type` that the string opens with. */
#define INTERN_AS(table, type, number)                                                                       \
    (*(type *)memcpy(&(type){0}, intern_get(table, number).bytes, sizeof(type)))

/* For a table of texts: all of them, as a sorted array of const char *. */
GArray *intern_sorted_texts(const struct intern_table *table, struct arena *arena);
