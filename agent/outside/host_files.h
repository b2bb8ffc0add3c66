/* How the collector gets at the files of other processes' modules. Each process's `owner` is its member. */
#pragma once

#include "observe/process.h"
#include "outside/listener.h"

extern const struct module_files host_files;

/* Takes those of a greeting's image files that it has no other way to. */
void host_files_take(struct process *process, struct arrival *arrival);

/* Whose rights a process has. */
struct ucred host_files_user_of(const struct tasks *tasks);
