/* Merges the dashboard links of several uploads into one for each service. */
#pragma once

#include "base/arena.h"

struct links;

/* Lives as long as the arena. */
struct links *links_create(struct arena *arena);

/* `url` is from the server's receipt. One that is not understood is left out. */
void links_add(struct links *links, const char *url);

/* Prints a line for each service, whose link shows all of its uploads. */
void links_print(const struct links *links, const char *server);
