/* Turns the body of an upload, in whichever format, into a valid profile. */
#pragma once

#include "profile/profile.h"

/* What the sender says about a file, over what the file says itself. */
struct overrides {
    const char *service; /* Or NULL. */
    struct labels labels;
    int64_t from_ms, until_ms; /* Or TIME_MIN_MS and TIME_MAX_MS. */
};

struct import {
    struct profile profile;
    const char *warning; /* What the sender should know about how the file was read, or NULL. */
};

/* The result lives in the arena and does not refer to `body`. A file with no time of its own is from
 * `now_ms`. */
MUST_USE bool import_profile(struct arena *arena, const char *body, size_t size,
                             const struct overrides *overrides, int64_t now_ms, struct import *out,
                             GError **error);
