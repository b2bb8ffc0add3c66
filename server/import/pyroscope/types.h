/* Between our metrics and Pyroscope's profile types. There a profile has a name, such as "mutex", and each of
 * its columns a sample type, such as "delay"; here a metric's one name must tell it from all the others. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* No part has a colon, which joins them in the id. */
struct profile_type {
    const char *id;
    const char *name, *sample_type, *sample_unit, *period_type, *period_unit;
};

/* The metric of a sample type, in a profile of that name. `name` may be empty. */
const char *profile_type_metric(struct arena *arena, const char *name, const char *sample_type);

/* Pyroscope's own type where it has one, so that dashboards made for it work. */
struct profile_type profile_type_of(struct arena *arena, const char *metric, const char *unit);

/* Reads the ids of profile_type_of, and the others that Pyroscope has for the same data. */
MUST_USE bool profile_type_parse(struct arena *arena, const char *id, const char **metric, const char **unit,
                                 GError **error);

/* Whether it is one of those that Pyroscope's clients send: a time, a size or a count. */
bool profile_type_is_usual(const char *metric);
