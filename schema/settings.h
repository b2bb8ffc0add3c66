/* What the agent and `emberline run` must agree on about the agent's settings. The launcher checks the limits
 * before it starts a command. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define SETTING_MAX_TEXT_BYTES 255 /* of a service's name, or a label's key or value */
#define SETTING_MAX_LABELS 32
#define SETTING_MIN_RATE_HZ 1
#define SETTING_MAX_RATE_HZ 1000
#define SETTING_RATE_RANGE "from 1 to 1000"
#define SETTING_MIN_INTERVAL_MS 10
#define SETTING_MAX_INTERVAL_MS 3600000
#define SETTING_INTERVAL_RANGE "from 10ms to 1h, such as 10s"

/* Where the paths of time samples come from. */
enum mode {
    MODE_AUTO,   /* as MODE_CALLS once a function's hook has run */
    MODE_CALLS,  /* the counted calls, and then the frames below the innermost */
    MODE_SAMPLE, /* unwinding alone, with scopes put in; functions' hooks do nothing */
};

#define SETTING_MODE_NAMES "auto", "calls", "sample" /* in that order */
#define SETTING_MODE_CHOICES "auto, calls or sample"

/* What a server's probes may ask of a process. Each allows all that those before it do. */
enum probe_level {
    PROBES_OFF,
    PROBES_COUNT,
    PROBES_VALUES, /* that are in registers */
    PROBES_MEMORY,
};

#define SETTING_PROBES_NAMES "off", "count", "values", "memory" /* in that order */
#define SETTING_PROBES_CHOICES "off, count, values or memory"

/* EMBERLINE_COUNT and EMBERLINE_VALUES together. */
#define SETTING_MAX_PINS 64
#define SETTING_MAX_PINS_BYTES 4096

/* Where a value, FUNCTION:WHAT, has the colon before WHAT; or NULL. A function's name may have a module and a
 * colon in front, and double colons within. WHAT may end in a colon and a format. */
static inline const char *setting_value_colon(const char *text, size_t length)
{
    static const char *const formats[] = {":str", ":i32", ":u32", ":i64", ":u64", ":hex"};
    const char *last = NULL, *before = NULL;
    for (const char *at = text; at < text + length; at++) {
        bool is_double = at + 1 < text + length && at[1] == ':';
        if (*at == ':' && !is_double)
            before = last, last = at;
        at += *at == ':' && is_double;
    }
    for (size_t i = 0; before && text + length - last == 4 && i < sizeof formats / sizeof *formats; i++)
        if (memcmp(last, formats[i], 4) == 0)
            return before;
    return last > text && last + 1 < text + length ? last : NULL;
}

/* How the processes that one `emberline run` starts know that they are one run. The launcher sets
 * RUN_VARIABLE to ID:PID, in decimal. The process with that PID begins and ends the run.
 * If the launcher has become that process, RUN_IN_PLACE follows.
 *
 * With no such variable, a process is a run of its own, together with its forks. */
#define RUN_VARIABLE "EMBERLINE_RUN"
#define RUN_IN_PLACE ":exec"
