/* Sizes as people type them, and sizes and durations as people read them. */
#pragma once

#include <stdint.h>

#include "base/amount.h"
#include "base/arena.h"
#include "base/error.h"

/* "500M", "1.5 GiB" or "2TB", in either case. G and GiB are 2^30, and GB is 10^9. The unit is required, since
 * "20" is more likely a slip than 20 bytes. */
MUST_USE bool size_parse(const char *text, int64_t *size_bytes, GError **error);

/* To three digits, such as "1.25ms". */
const char *duration_format(struct arena *arena, amount ns);
const char *size_format(struct arena *arena, amount bytes);
