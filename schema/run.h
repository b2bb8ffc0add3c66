/* How the processes that one `emberline run` starts know that they are one run. The launcher sets
 * RUN_VARIABLE to ID:PID, in decimal. The process with that PID begins and ends the run.
 *
 * With no such variable, a process is a run of its own, together with its forks. */
#pragma once

#define RUN_VARIABLE "EMBERLINE_RUN"
