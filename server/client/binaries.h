/* The programs and libraries of upload --binary, which name the code in files that have no names. */
#pragma once

#include "client/client.h"

struct binaries;

/* Refuses a file that could name nothing. Lives as long as the arena. */
MUST_USE struct binaries *binaries_open(struct arena *arena, char **paths, GError **error);

/* For an XRay profile: appends what goes in front of it. */
MUST_USE bool binaries_list_for_xray(const struct binaries *binaries, GString *out, GError **error);

/* For any other file: makes sure that the server has their symbols, and names them in the target. */
MUST_USE bool binaries_attach(struct binaries *binaries, struct client *client, GString *target,
                              GError **error);
