/* Which of gcc's flags would spare an instrumented program the most counting. */
#pragma once

#include "query/top.h"

struct advice {
    const char *flag;
    amount calls;      /* That it leaves uncounted. */
    GArray *functions; /* struct function_sums: all that it does that to, the most called first. */
};

/* An array of struct advice, the most calls first. The flags have no function in common, and together aim to
 * leave no more than `affordable_calls`. */
GArray *advice_list(struct arena *arena, const struct tree *tree, amount affordable_calls);
