#include "cli/limits.h"

#include <string.h>

#include "base/memory.h"
#include "base/sizes.h"
#include "base/times.h"

#define MIN_RETENTION_MS HOUR_MS
#define MIN_SIZE_BYTES 1000000
#define MIN_MEMORY_BYTES 32000000

/* "30" may have been meant as days, and "6m" as months. */
static bool parse_retention(const char *text, int64_t *retention_ms, GError **error)
{
    return (duration_parse(text, retention_ms, NULL) && strpbrk(text, "hdw") &&
            *retention_ms >= MIN_RETENTION_MS) ||
           FAIL(error, FAILURE_PARAMETER,
                "--retention: \"%s\" is not an hour or more in hours, days or weeks; write 12h, 30d or 52w",
                text);
}

static bool parse_max_size(const char *text, int64_t *max_bytes, GError **error)
{
    if (!size_parse(text, max_bytes, error))
        return FAIL_IN(error, "--max-size: ");
    return *max_bytes >= MIN_SIZE_BYTES ||
           FAIL(error, FAILURE_PARAMETER,
                "--max-size: \"%s\" is under 1 MB; for no limit, leave the option out", text);
}

bool limits_parse(const char *retention, const char *max_size, struct store_limits *out, GError **error)
{
    *out = (struct store_limits){0};
    return (!retention || parse_retention(retention, &out->retention_ms, error)) &&
           (!max_size || parse_max_size(max_size, &out->max_bytes, error));
}

bool limits_parse_memory(const char *text, int64_t *memory_bytes, GError **error)
{
    *memory_bytes = DEFAULT_MEMORY_BYTES;
    if (text && !size_parse(text, memory_bytes, error))
        return FAIL_IN(error, "--memory: ");
    return *memory_bytes >= MIN_MEMORY_BYTES ||
           FAIL(error, FAILURE_PARAMETER, "--memory: \"%s\" is under 32 MB", text);
}

bool limits_parse_query(const char *time, const char *memory, struct query_limits *out, GError **error)
{
    if (!duration_parse(time ? time : DEFAULT_QUERY_TIME, &out->time_ms, error))
        return FAIL_IN(error, "--query-time: ");
    if (!size_parse(memory ? memory : DEFAULT_QUERY_MEMORY, &out->memory_bytes, error))
        return FAIL_IN(error, "--query-memory: ");
    return (out->time_ms > 0 && out->memory_bytes > 0) ||
           FAIL(error, FAILURE_PARAMETER, "--query-time and --query-memory must be more than 0");
}
