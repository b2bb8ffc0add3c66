/* All that GET /compare has to say, for api_compare.c and compare_text.c to write. */
#pragma once

#include "compare/ranking.h"
#include "http/sides.h"

enum outcome {
    OUTCOME_NONE, /* There was no fail_above. */
    OUTCOME_PASS,
    OUTCOME_FAIL,
    OUTCOME_UNDECIDED,
};

struct verdict {
    const struct sides *sides;
    const char *shortage; /* NULL if there is enough data. */
    size_t tests;
    /* Cut to the limit: struct finding, const struct latency_shift * and struct value_shift. */
    GArray *findings, *latencies, *values;
    size_t significant_count; /* Of the findings, before that. */
    enum outcome outcome;
};

extern const char *const cause_names[CAUSE_GONE + 1], *const outcome_names[OUTCOME_UNDECIDED + 1];

void verdict_write_text(const struct verdict *verdict);
