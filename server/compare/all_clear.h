/* Whether the data show that costs have stayed within a limit. That no change was found does not show it. */
#pragma once

#include "compare/changes.h"

#define LEAST_LIMIT 0.02

struct all_clear {
    double limit; /* A share. */
    bool rises_only;
    const bool *is_answered; /* By row: those to pass over. */
};

/* NULL if they do. Otherwise it says why not, and what would decide it. */
const char *all_clear_objection(const struct changes *changes, const struct difference *total,
                                struct all_clear terms);

/* The largest change that the data leave open for any one function, as a share of the total. */
double all_clear_resolution(const struct changes *changes);
