/* How the reporter gets at the files of its own process's images. Only the reporter uses this. */
#pragma once

#include "observe/modules.h"

/* A module's key is the number of its image. */
extern const struct module_files own_files;

/* Catches up with dlopen and dlclose; the second, only if some thread has met a new image. */
void own_files_refresh(void);
void own_files_find_new(void);

/* At the end of a run; or in a child of fork, which leaves the parent's where they are. */
void own_files_forget(bool can_free);
