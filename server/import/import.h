/* Turns the body of an upload, in whichever format, into valid profiles: one, unless the file holds several.
 */
#pragma once

#include "import/importer.h"

/* What the sender says about a file, over what the file says itself. */
struct overrides {
    const char *service; /* Or NULL. */
    struct labels labels;
    int64_t from_ms, until_ms; /* Or TIME_MIN_MS and TIME_MAX_MS. */
    bool has_relative_time;    /* One of those was given as "now", and so differs on a retry. */
    int64_t correction_ms;     /* To add to the file's own date, since its clock is wrong. */
    const char *retry_key; /* What the sender calls this sending of it, and will call any retry; or NULL. */
    struct hints hints;
    /* The build ids of modules that the file gives only a path. Each `path` is a printable file name. */
    size_t binary_count;
    const struct module *binaries;
};

/* The result lives in the arena and does not refer to `body`. A file with no time of its own ends at
 * `now_ms`. One that has a time gets the same id whenever it is sent with the same overrides. */
MUST_USE bool import_profile(struct arena *arena, struct cursor body, const struct overrides *overrides,
                             int64_t now_ms, struct import *out, GError **error);

/* The two halves of that, for a caller that edits the profile or the overrides in between. */
MUST_USE bool import_read(struct arena *arena, struct cursor body, const struct hints *hints, int64_t now_ms,
                          struct import *out, GError **error);
MUST_USE bool import_finish(struct arena *arena, const struct overrides *overrides, struct import *import,
                            GError **error);
