/* Follows which libraries are loaded, so that none is patched while it is being unloaded.
 *
 * The loader calls an empty function, for debuggers, before and after each change to its list. The agent
 * patches that, and so needs no wrapper of dlclose, which a process that has been attached to would not call.
 * Under the registry's lock, but for the last. */
#pragma once

#include "sources/patch/functions.h"

/* Patches the loader, or puts it back. */
void libraries_follow(bool is_on);

/* Before any change to code: forgets the libraries that a child of fork has unloaded unheard. */
void libraries_catch_up(void);

/* Whether a library is being loaded or unloaded, so that only a permanent image may be patched. */
bool libraries_are_changing(void);

/* Whether the image is loaded, and the agent will hear before it goes. */
bool libraries_can_patch(uint32_t image);

/* Tells the collector of the images that it has not heard of since they were loaded. */
void libraries_show_new(void);

/* The collector is a new one. */
void libraries_show_all(void);

/* What the loader's hook calls, from any thread. */
void libraries_hear_loader(void);
