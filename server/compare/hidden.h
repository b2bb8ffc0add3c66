/* Changes that a function's cost does not show: half the calls at twice the cost, say, or slower code of its
 * own beside callees that cost far more. */
#pragma once

#include "compare/ranking.h"

/* Appends a significant struct finding for each, with no path yet. Callers that only pass one on are left
 * out. `origins` is by row: the findings of costs, with a NULL origin where there is none. */
void hidden_changes_find(const struct changes *changes, const struct finding *origins, GArray *findings);
