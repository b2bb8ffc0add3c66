/* Tells apart functions that have the same short name, by adding to it the least that it takes.
 *
 *     sum(int const*, unsigned long)                    sum(int const*, …)
 *     double sum<double>(std::vector<double> const&)    sum<double>
 *     Cache<std::pair<int, Key>, Lru>::find(int)        Cache<pair<…, Key>, …>::find
 */
#pragma once

#include "base/arena.h"

/* The names are all different, and so are the results, which are in the arena or else are the names. If the
 * thread's budget runs out they are the names. */
const char **namesakes_tell_apart(struct arena *arena, const char *short_name, const char *const *names,
                                  size_t count);
