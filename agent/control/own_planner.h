/* The planner in a host that has no launcher, where the reporter runs it. */
#pragma once

#include "plan/planner.h"

/* Loads it, unless it has been. Returns NULL, or a clause that says why it cannot be. */
const char *own_planner_load(void);

/* As the `ask` of struct module_planning. */
const char *own_planner_ask(const struct elf_source files[PLANNER_FILES],
                            const struct planner_request *request, struct planner_bytes *reply);
