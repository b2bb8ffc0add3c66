/* Short names for call paths, which hold across ranges, metrics and builds. A path itself can be megabytes
 * long. */
#pragma once

#include "merge/merge.h"

#define PATH_ID_DIGITS 12

/* By path: a hash of the names of its functions. In the merge's arena. */
const uint64_t *path_ids_create(const struct merge *merge);

/* False if `text` is not one in hexadecimal. */
bool path_id_parse(const char *text, uint64_t *id);
void path_id_format(uint64_t id, char text[PATH_ID_DIGITS + 1]);
