/* One query's way to the debug files in its snapshot. One thread at a time.
 *
 * After a failure to read one it finds nothing more, and resolver_check says why. */
#pragma once

#include "store/debug_files.h"

struct resolver;

/* A debug file, open for looking up addresses. */
struct resolved_module;

/* Lives as long as the arena, which the snapshot must too. */
struct resolver *resolver_create(struct arena *arena, struct debug_files *debug_files,
                                 struct snapshot *snapshot);

/* The same for the same build; NULL if it has no debug file. */
struct resolved_module *resolver_open(struct resolver *resolver, const struct module *module);

enum debug_level resolved_module_level(const struct resolved_module *module);

/* Turns an offset in the file into an address as linked. False if the debug file does not say how. */
bool resolved_module_address(const struct resolved_module *module, uint64_t *offset);

/* Tables that hold the address, until the next call. NULL after a failure. */
const struct debug_tables *resolver_tables_at(struct resolver *resolver, const struct resolved_module *module,
                                              uint64_t address);

/* How many blocks it has had to decode, for not finding them in the cache. */
size_t resolver_misses(const struct resolver *resolver);

MUST_USE bool resolver_check(const struct resolver *resolver, GError **error);
