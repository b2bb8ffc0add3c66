/* --retention and --max-size. A slip in either would delete data, so they are read strictly. */
#pragma once

#include "store/store.h"

/* Either text may be NULL, for no limit. */
MUST_USE bool limits_parse(const char *retention, const char *max_size, struct store_limits *out,
                           GError **error);
