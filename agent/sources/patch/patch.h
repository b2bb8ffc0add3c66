/* Switches sleds on and off while the host runs. For whoever starts the agent, and then the reporter. */
#pragma once

#include "sources/patch/sleds.h"

/* Patches every function that the governor has not dropped, and unpatches the rest; or, unless `is_active`,
 * unpatches them all. Posts a notice if the system refuses. */
void patch_update(bool is_active);

/* Whether some of a function's calls since the last time that this was asked have not been counted. */
bool patch_take_gap(const struct sled_image *image, uint32_t number);
