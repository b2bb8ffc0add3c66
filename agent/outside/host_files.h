/* How the collector gets at the files of other processes' modules, and how long it keeps them. Each process's
 * `owner` is its member.
 *
 * Other threads open and close those files, and a confined child parses their symbols. The collector's own
 * thread reads only their headers and unwind tables, with the code that reads those in a host's memory. */
#pragma once

#include "outside/listener.h"
#include "report/collector.h"

extern const struct module_files host_files;

/* Takes those of a greeting's image files that it has no other way to. */
void host_files_take(struct process *process, struct arrival *arrival);

/* Lets go of the files that no process and no batch needs any longer, if it is time to look. */
void host_files_release_unused(struct collector *collector);
