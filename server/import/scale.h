/* What the numbers of a file stand for, where it takes the sender's hints to know. */
#pragma once

#include "import/importer.h"

struct scale {
    struct metric metric; /* Its name, unit and aggregation. */
    amount factor;        /* What a number is multiplied by, */
    amount rate;          /* and then, unless this is 0, divided by. It has AMOUNT_MAX_DECIMALS. */
};

/* With no hints, the numbers are a count of `samples`. A rate makes them `cpu`, and a unit of time `time`,
 * both in ns. Any other unit is kept, and names the metric. The `metric` hint replaces any of those names. */
MUST_USE bool scale_from_hints(const struct hints *hints, struct scale *out, GError **error);

/* For a total with that many decimals. If it passes, any part of it can be scaled. */
MUST_USE bool scale_check(const struct scale *scale, amount total, unsigned decimals, GError **error);

/* Rounds to nearest. `value` is not negative. */
amount scale_apply(const struct scale *scale, amount value);
