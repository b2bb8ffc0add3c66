/* Counts calls by patching XRay sleds while the host runs. The collector's governor says which. */
#pragma once

#include "sources/patch/sleds.h"

extern const struct source patch_source;
