/* How replies give the intervals of a metric that is estimated. For any other, these write nothing. */
#pragma once

#include "api/v1/query.h"

bool query_is_estimated(const struct query *query);

/* [low, high], or null if there is none. */
void json_interval(const struct query *query, const char *key, amount value, double variance);

/* A table's column of them, which is otherwise empty and takes no room. */
const char *interval_heading(const struct query *query);
const char *cell_interval(const struct query *query, amount value, double variance);

/* For the end of a line, such as " (estimated; 95% interval 1.2MiB to 1.5MiB)". */
const char *describe_estimate(const struct query *query, amount value, double variance);
