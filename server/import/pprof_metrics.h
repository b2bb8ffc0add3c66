/* What the sample types of a pprof file mean: the metrics that they become. */
#pragma once

#include "import/importer.h"
#include "import/pprof_file.h"

struct pprof_metric {
    struct metric metric; /* Its name, unit and aggregation. */
    size_t column;        /* Of a sample's values. */
    amount factor;        /* From those to the metric's unit. Below 2^63. */
};

/* An array of struct pprof_metric with distinct names, the file's main one first. */
MUST_USE bool pprof_metrics_choose(struct arena *arena, const struct pprof_file *file,
                                   const struct hints *hints, GArray **out, GError **error);

/* Go's mutex and block profiles have the same sample types. So that one neither replaces the other nor is
 * lost in it, their series get the label profile="mutex" or "block". */
void pprof_metrics_label_contention(struct arena *arena, struct profile *profile);

/* Tells the sender of a metric that is stored under another name than the file's. */
void pprof_metrics_warn(struct import *import);
