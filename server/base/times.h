/* Instants and durations as people type them. The server keeps time in Unix milliseconds. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

#define NS_PER_US 1000
#define NS_PER_MS 1000000
#define NS_PER_S 1000000000

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* The open ends of a range. */
#define TIME_MIN_MS INT64_MIN
#define TIME_MAX_MS INT64_MAX

/* Half-open. */
struct span {
    int64_t from_ms, until_ms;
};

/* Of the spans of one width that start a whole number of them from 0, the one that holds the instant. */
static inline struct span span_around(int64_t time_ms, int64_t width_ms)
{
    int64_t into_ms = time_ms % width_ms;
    int64_t from_ms = time_ms - into_ms - (into_ms < 0 ? width_ms : 0);
    return (struct span){from_ms, from_ms + width_ms};
}

static inline int64_t time_now_ms(void)
{
    return g_get_real_time() / 1000;
}

/* Unix seconds (with a fraction or not), RFC 3339, "now", "now-1h" or "now+30s". `text` is printable. */
MUST_USE bool time_parse(const char *text, int64_t now_ms, int64_t *unix_ms, GError **error);

/* Seconds, or numbers with the units ms, s, m, h, d and w, such as "1h30m". */
MUST_USE bool duration_parse(const char *text, int64_t *duration_ms, GError **error);

/* RFC 3339 in UTC, with milliseconds only where there are some. */
const char *time_format(struct arena *arena, int64_t unix_ms);
