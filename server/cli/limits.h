/* The options that limit the store, memory and queries. A slip in the first kind would delete data, so they
 * are read strictly. */
#pragma once

#include "http/query_pool.h"
#include "store/store.h"

/* Either text may be NULL, for no limit. */
MUST_USE bool limits_parse(const char *retention, const char *max_size, struct store_limits *out,
                           GError **error);

/* The text may be NULL, for the default. */
MUST_USE bool limits_parse_memory(const char *text, int64_t *memory_bytes, GError **error);

#define DEFAULT_QUERY_TIME "60s"
#define DEFAULT_QUERY_MEMORY "1G"

/* Either text may be NULL, for the default. */
MUST_USE bool limits_parse_query(const char *time, const char *memory, struct query_limits *out,
                                 GError **error);
