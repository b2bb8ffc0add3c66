#include "profile/units.h"

static const struct {
    const char *spellings[7];
    struct unit unit;
} units[] = {
    {{"", "count", "sample", "samples", "objects"}, {"count", 1}},
    {{"ns", "nsec", "nanos", "nanosecond", "nanoseconds"}, {"ns", 1}},
    {{"us", "\u00b5s", "\u03bcs", "usec", "micros", "microsecond", "microseconds"}, {"ns", 1000}},
    {{"ms", "msec", "millis", "millisecond", "milliseconds"}, {"ns", 1000000}},
    {{"s", "sec", "secs", "second", "seconds"}, {"ns", 1000000000}},
    {{"min", "minute", "minutes"}, {"ns", 60000000000}},
    {{"h", "hour", "hours"}, {"ns", 3600000000000}},
    {{"b", "byte", "bytes"}, {"bytes", 1}},
    /* In pprof a kilobyte is 1,024 bytes. */
    {{"kb", "kib", "kilobyte", "kilobytes"}, {"bytes", 1 << 10}},
    {{"mb", "mib", "megabyte", "megabytes"}, {"bytes", 1 << 20}},
    {{"gb", "gib", "gigabyte", "gigabytes"}, {"bytes", 1 << 30}},
};

struct unit unit_of(const char *spelling)
{
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        for (size_t k = 0; k < G_N_ELEMENTS(units[i].spellings) && units[i].spellings[k]; k++)
            if (g_ascii_strcasecmp(units[i].spellings[k], spelling) == 0)
                return units[i].unit;
    return (struct unit){spelling, 1};
}

bool names_a_gauge(const char *metric)
{
    static const char *const gauges[] = {"inuse_objects", "inuse_space",       "goroutine",      "goroutines",
                                         "goroutineleak", "threadcreate",      "threads",        "objects",
                                         "space",         "heap-live-samples", "heap-live-size", NULL};
    return g_strv_contains(gauges, metric);
}

bool names_an_estimate(const char *metric)
{
    static const char *const estimates[] = {"alloc_objects", "alloc_space", "inuse_objects", "inuse_space",
                                            NULL};
    return g_strv_contains(estimates, metric);
}

bool names_a_count(const char *metric)
{
    static const char *const counts[] = {"calls", "unwinds", MISSED_CALLS_METRIC, NULL};
    return g_strv_contains(counts, metric);
}
