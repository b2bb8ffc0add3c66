/* All that the server answers. */
#pragma once

#include "http/route.h"

extern const struct route api_routes[];
