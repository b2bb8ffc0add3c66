/* Counts calls by patching XRay sleds while the host runs. */
#pragma once

#include "sources/patch/sleds.h"

extern const struct source patch_source;

/* Patches every function that the governor has not dropped, and unpatches the rest. Posts a warning if the
 * system refuses. For whoever starts the agent, and then the reporter. */
void patch_update(void);
