/* Which builds took each other's place. Others of the same version run side by side, as those for two
 * processors do, or a program and its helper, and are never compared. */
#pragma once

#include "query/deploys/history.h"

#define NO_LINEAGE UINT32_MAX

/* For each release, the number of the first in its lineage; NO_LINEAGE if it has no build. */
const uint32_t *lineage_trace(struct arena *arena, const GArray *releases, const GArray *observations);
