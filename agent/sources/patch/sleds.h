/* The functions that have XRay sleds, in the program and the libraries that were loaded with it. */
#pragma once

#include "sources/patch/functions.h"

/* Adds them to the counted functions. Once, after images_init. Posts a warning if there are sleds that cannot
 * be used. */
void sleds_load(void);

/* As jumps_switch. Under the registry's lock, as is the next. */
enum refusal sleds_switch(const struct counted_function *function, unsigned site, bool is_on);

/* Whether something else, such as XRay's own runtime, has written to a sled that was switched on. */
bool sleds_are_overwritten(const struct counted_function *function);

/* The jumps that lead to a trampoline have no unwind rules, so a thread that is at one is taken to have made
 * it. Signal-safe. */
uintptr_t sleds_follow_route(uintptr_t pc);
