/* The names to offer for a pattern that matches no function. */
#pragma once

#include "base/base.h"

/* Starts zeroed. */
struct near_names {
    struct near_name {
        uint32_t distance;
        char text[128]; /* empty if it is unused */
    } names[3];         /* nearest first */
};

/* Accepts NULL. */
void near_names_add(struct near_names *near, const char *name, uint32_t distance);
void near_names_describe(const struct near_names *near, const char *pattern, char *text, size_t size);

/* A pin is a mistake only if it matches in none of a collector's processes. These keep track of that. */

void near_names_expect(const char *pattern);
void near_names_note_match(const char *pattern);

/* NULL once it has matched. */
struct near_names *near_names_of(const char *pattern);

/* Warns of those that have not. Returns whether there are any. */
bool near_names_warn(bool is_final);
