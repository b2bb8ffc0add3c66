/* The changes that are worth telling, each under the function where it comes from. */
#pragma once

#include "compare/changes.h"

struct finding {
    const struct change *change, *origin;
    bool is_significant;
    double explained; /* The part of its change in cost that the origin answers for. */
    uint32_t path;    /* On which it has the most of that. */
    bool leads; /* The first of its group. It is the origin, unless that has changed too little to be listed.
                 */
};

/* An array of struct finding. Each significant origin is followed by the largest changes below it: first
 * those that cost more, and then those that cost less, the largest first. Origins that may be noise come
 * last. Callers that only pass a change on are left out. A change is significant below `p_value`. */
GArray *ranking_list(const struct changes *changes, double p_value);
