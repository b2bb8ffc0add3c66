/* Tells, before a command starts, why the agent will not get into it. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

struct preflight {
    /* Such as "/bin/busybox is statically linked". NULL if there is none, or the file does not tell. */
    const char *reason;
    /* Its loader would complain about the agent, or die of it. */
    bool rejects_preload;
    const char *path; /* Of the command, if there is a reason. */
};

/* Looks the command up as execvp does, and follows scripts to their interpreters. */
struct preflight preflight_check(struct arena *arena, const char *command);
