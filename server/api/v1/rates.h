/* Rates and their changes, for tables. */
#pragma once

#include "api/v1/query.h"

/* In the unit of the query's metric. */
const char *cell_rate(const struct query *query, double rate);

/* Such as "+12%"; "-" from a base of 0. */
const char *cell_change(struct arena *arena, double base, double current);
