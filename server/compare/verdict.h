/* What a comparison comes to: a change, no change, or too little to tell. */
#pragma once

#include "compare/all_clear.h"
#include "compare/latency_shifts.h"
#include "compare/ranking.h"
#include "compare/value_shifts.h"

enum outcome {
    OUTCOME_CHANGED,
    OUTCOME_UNCHANGED, /* It is shown to be within the limit. */
    OUTCOME_UNDECIDED,
};

enum gate {
    GATE_NONE,
    GATE_PASS,
    GATE_FAIL,
    GATE_UNDECIDED,
};

struct verdict {
    enum outcome outcome;
    enum gate gate;
    double limit;
    const char *summary;
    const char *note; /* Why the outcome or the gate is undecided, and what would decide it; or NULL. */

    struct difference total;
    bool total_is_significant;
    size_t tests, significant_count; /* The second is of the findings. */
    /* Of struct finding, const struct latency_shift * and struct value_shift. */
    GArray *findings, *latencies, *values;
};

/* In the arena of the comparison, which is finished. `fail_above` is a share of LEAST_LIMIT or more, or NaN
 * for no gate. */
struct verdict verdict_reach(struct comparison *comparison, struct latency_shifts *latencies,
                             struct value_shifts *values, double fail_above);

/* As a share: of the mean, or of a spike if that is more. */
double gate_rise(const struct difference *difference);

/* Whether the significant changes take a comparison past the limit. It marks in `is_answered`, by row, the
 * changes that need no more showing to be harmless. */
bool gate_fails(const struct changes *changes, const struct finding *findings, size_t count, double limit,
                bool *is_answered);
