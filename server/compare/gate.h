/* Whether the significant changes of a comparison take it past a limit. */
#pragma once

#include "compare/ranking.h"

/* As a share: of the mean, or of a spike if that is more. */
double gate_rise(const struct difference *difference);

/* Marks in `is_answered`, by row, the changes that need no more showing to be harmless. */
bool gate_fails(const struct changes *changes, const struct finding *findings, size_t count, double limit,
                bool *is_answered);
