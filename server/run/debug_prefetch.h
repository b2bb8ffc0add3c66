/* A function is counted from its first call only if its name is known by then. So if the exported settings
 * pin some, these get the debug files of the program, and of the libraries that the settings name, from
 * debuginfod first. They wait only so long, and leave no thread or descriptor behind. No other thread may be
 * running. */
#pragma once

#include <sys/types.h>

void debug_prefetch_for_command(char *const *command);
void debug_prefetch_for_process(pid_t pid);
