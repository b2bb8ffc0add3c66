/* Does what the collector has asked of the host: see enum chore. */
#pragma once

#include "record/shared.h"

/* NULL, or what a source that patches code does for CHORE_PATCHES and CHORE_SLEDS, under the registry's lock.
 * The first returns false if it has to be asked again. Set before recording first starts. */
extern bool (*chores_patch)(void) __attribute__((visibility("hidden")));
extern void (*chores_check_patches)(void) __attribute__((visibility("hidden")));

/* Does those of a mask that are waiting, unless that would mean waiting for the lock. In a critical section
 * or the timer's handler. */
void chores_try(unsigned mask);

/* Does all that are waiting. For the reporter. */
void chores_do(void);

/* Some thread has had no memory for a recorder. */
void chores_note_refusal(void);

/* After dlclose: keeps whatever is loaded next from being counted on the nodes of what has gone. */
void chores_forget_unloaded(void);
