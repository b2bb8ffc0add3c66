/* What the agent and `emberline run` must agree on about the agent's settings. The launcher checks the limits
 * before it starts a command. */
#pragma once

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

/* How the processes that one `emberline run` starts know that they are one run. The launcher sets
 * RUN_VARIABLE to ID:PID, in decimal. The process with that PID begins and ends the run.
 * If the launcher has become that process, RUN_IN_PLACE follows.
 *
 * With no such variable, a process is a run of its own, together with its forks. */
#define RUN_VARIABLE "EMBERLINE_RUN"
#define RUN_IN_PLACE ":exec"
