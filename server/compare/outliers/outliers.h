/* Which hosts, or values of any labels, are unlike the rest, and in which function.
 * docs/reference/outliers.md gives the method. */
#pragma once

#include "compare/outliers/levels.h"
#include "merge/functions.h"

enum outlier_kind {
    OUTLIER_HOT,
    OUTLIER_COLD,
    OUTLIER_STALLED,   /* It has under a quarter of the usual total. */
    OUTLIER_DIFFERENT, /* Its total is usual, and how it is divided is not. */
};

extern const char *const outlier_kind_names[OUTLIER_DIFFERENT + 1];

extern const char *const doubt_words[DOUBT_SAMPLES + 1];

/* For each unit of exposure. */
struct against_usual {
    double value, usual;
};

struct outlier {
    const char *const *values; /* One for each key. */
    enum outlier_kind kind;
    enum doubt doubt; /* DOUBT_NONE if it is shown to be an outlier. */
    struct span span; /* The time that its figures are of. */
    bool is_part;     /* That is only a part of its time. */
    struct against_usual total, cost;
    uint32_t function; /* Whose cost that is; NO_FUNCTION if no one function differs. */
    double deviation;  /* What they are ranked by. */
};

/* One whose uploads end well before the rest's. It may be frozen, or may have been shut down. */
struct stopped {
    const char *const *values;
    int64_t until_ms;
};

enum outliers_verdict {
    OUTLIERS_FOUND,
    OUTLIERS_ALIKE,
    OUTLIERS_UNDECIDED,
};

extern const char *const outliers_verdict_names[OUTLIERS_UNDECIDED + 1];

struct outliers {
    enum outliers_verdict verdict;
    const char *summary; /* The verdict and its reason, in a sentence or two. */
    size_t member_count;
    bool is_per_upload; /* The unit of exposure is not a second of a process. */
    struct functions *functions;
    GArray *found;    /* struct outlier, furthest first. */
    GArray *doubtful; /* Likewise: the furthest few that are shown neither to be outliers nor to be alike. */
    GArray *stopped;  /* struct stopped, latest first. */
};

/* `keys` are those of the labels, as const char *. The result lives as long as the arena. */
MUST_USE bool outliers_find(struct arena *arena, const struct query *query, const GArray *keys,
                            struct outliers *out, GError **error);
