/* What the agent knows of this process's seccomp filters, and how it passes that on to the next program.
 *
 * Filters are inherited and never removed. So a program that has as many as FILTERS_VARIABLE says has those
 * very ones, and can take the variable's word for what they forbid. Which calls those are is in
 * gate_forbidden. */
#pragma once

#include "base/base.h"

/* Enough for the variable with its name. */
#define FILTERS_TEXT_BYTES 512

enum inheritance {
    INHERITED_NOTHING,
    INHERITED_TOLD, /* what the variable says, which is now in gate_forbidden */
    INHERITED_PROBED,
    INHERITED_UNKNOWN,
};

/* Once, before the agent's first system call of any other kind. It may probe an unknown filter. Under a
 * launcher it does so only with the launcher's word that a child can be started, since there the process can
 * be sampled from outside instead. */
enum inheritance filters_discover(bool has_launcher);

/* The same in emberline-collector, for the calls that it can do without. */
void filters_discover_outside(void);

/* A filter is being installed; or, with -1, that has failed. Signal-safe, as is the rest. */
void filters_add(int count);

/* For shared.filter_limit. */
uint32_t filters_limit(void);

/* Writes the variable, with its name, for a program that the calling thread starts. Returns false if that
 * needs none. */
bool filters_describe(char text[FILTERS_TEXT_BYTES]);

/* Those of any thread, by the path of its file "status" in /proc, which is as for openat. Returns -1 if that
 * cannot be read. */
int filters_count_in(int folder, const char *path);
