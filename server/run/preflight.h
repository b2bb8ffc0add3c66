/* Tells, before a command starts, why the agent will not get into it. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

struct preflight {
    /* Such as "/bin/busybox is statically linked". NULL if there is none, or the file does not tell. */
    const char *reason;
    enum obstacle {
        OBSTACLE_NONE,
        OBSTACLE_PRIVILEGE, /* it ignores the preload, and the kernel stops sampling it too */
        OBSTACLE_STATIC,    /* it ignores the preload, which its children may take */
        OBSTACLE_LOADER,    /* its loader would complain about the agent, or die of it */
        OBSTACLE_MACHINE,   /* the same, and its stacks cannot be walked */
    } obstacle;
    const char *path; /* Of the command, if there is a reason. */
};

/* Looks the command up as execvp does, and follows scripts to their interpreters. */
struct preflight preflight_check(struct arena *arena, const char *command);
