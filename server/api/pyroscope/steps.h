/* Grafana cannot be told that a step is cut short by the range or by the present, and would draw it as a dip.
 */
#pragma once

#include "merge/timeline.h"

/* The series' points within the range, each with what it is missing. A sum's are then scaled to add up as
 * they did before; but if that would change them by over 5%, they are the series' own points. */
const GArray *steps_make_whole(struct arena *arena, const struct timeline *timeline,
                               const struct timeline_series *series, enum aggregation aggregation);
