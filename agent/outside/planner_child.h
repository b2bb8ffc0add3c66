/* The child that runs the planner for the collector. See outside/parser_child.h. */
#pragma once

#include "plan/planner.h"

#define PLANNER_CHILD_NAME "ember-planner"

/* It comes with the files that there are, and is followed by a struct planner_request. The reply is a 64-bit
 * size, followed by so many bytes. */
struct planner_envelope {
    uint64_t size_bytes;
    uint64_t files; /* a mask of those that have been sent */
};

/* For the start of main. If this process is that child, it does its work and never returns. */
void planner_child_run_if_meant(void);
