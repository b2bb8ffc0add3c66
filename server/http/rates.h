/* Rates and their changes, for tables. */
#pragma once

#include "http/selection.h"

/* In the unit of the view's metric. */
const char *cell_rate(const struct view *view, double rate);

/* Such as "+12%"; "-" from a base of 0. */
const char *cell_change(struct arena *arena, double base, double current);
