/* The labels that a selection has. */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"

/* Gathers the values of the label `key` or, if that is NULL, the keys. */
struct label_search {
    const char *key;
    struct intern_table *found;
};

void label_search_add(struct label_search *search, struct labels labels);

/* A profile_visitor. It takes the keys that a rollup hides too, which is right only if all is selected. */
void label_search_add_profile(void *search, const struct profile *profile);
