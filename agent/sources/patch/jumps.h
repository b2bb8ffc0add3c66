/* Patches a function as its plan says: see record/plan.h. Under the registry's lock. */
#pragma once

#include "sources/patch/functions.h"

/* Chooses a point for each site, and builds their stubs. It leaves the function switched off, and returns why
 * if it cannot be counted. One whose exits cannot be patched is marked as untimed. */
enum refusal jumps_build(struct counted_function *function, const struct plan *plan);

/* Code that is neither the file's nor ours, as under a debugger's breakpoint, is left alone. */
enum refusal jumps_switch(const struct counted_function *function, unsigned site, bool is_on);

/* Has its stubs use their own code for the usual call, or pass that by. */
MUST_USE bool jumps_use_inline(const struct counted_function *function, bool uses_it);

/* Switching off leaves the pads as they are, since a thread may be at one. This puts those back too, once
 * every thread has had time to move on. */
void jumps_restore_pads(const struct counted_function *function);

/* Whether its entry is at one of the points of a later plan. */
bool jumps_enter_as_planned(const struct counted_function *function, const struct plan *plan);

/* It is switched off for good, and another may have its sites. Its pads stay taken. */
void jumps_give_way(const struct counted_function *function);

/* Its library has been unloaded. */
void jumps_forget(struct counted_function *function);
