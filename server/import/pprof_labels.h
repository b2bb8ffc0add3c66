/* Which labels of a pprof file's samples become series. Those that tell single requests apart do not: each
 * upload would add series that no later one uses. Their samples still count. */
#pragma once

#include "import/importer.h"
#include "import/pprof_file.h"
#include "profile/builder.h"

/* What may not be in a key becomes "_", as in "thread id". */
const char *pprof_label_key(struct arena *arena, struct cursor raw);

/* Whether such a key is one like span_id, whose every value stands for one request. */
bool pprof_label_is_id(const char *name);

struct pprof_labels;

/* Reads every sample's labels, and warns of the keys that it leaves out. The result lives in `scratch`, and
 * the warning in `arena`. */
MUST_USE bool pprof_labels_survey(struct arena *arena, struct arena *scratch, const struct pprof_file *file,
                                  struct import *import, struct pprof_labels **out, GError **error);

uint32_t pprof_labels_series(struct pprof_labels *labels, struct builder *builder,
                             const struct pprof_sample *sample);
