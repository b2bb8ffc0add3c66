/* Which functions an instrumented program should stop counting, and how to tell gcc. */
#pragma once

#include "merge/top.h"

struct advice {
    const char *flag;
    amount calls;      /* That it leaves uncounted. */
    GArray *functions; /* struct function_sums: all that it does that to, the most called first. */
};

/* No two parts have a function in common. */
struct plan {
    GArray *flags;              /* struct advice, the most calls first. */
    struct advice by_attribute; /* The functions that no flag can single out. */
};

/* Aims to leave no more than `affordable_calls`. */
struct plan advice_plan(struct arena *arena, const struct tree *tree, amount affordable_calls);
