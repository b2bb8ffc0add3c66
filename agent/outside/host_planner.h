/* The collector's end of outside/planner_child.h.
 *
 * A plan holds code that a host will run, so nothing that one user controls may have a part in another's. The
 * files that the collector keeps are shared by all its processes, on a host's word that the build is the
 * same. So each plan is made from the very file that its process has mapped, by a child that has read no file
 * of another user's. */
#pragma once

#include "observe/modules.h"

extern const struct module_planning host_planning;

void host_planner_stop(void);
