/* What the reader of a format is given, and what it gives back. formats.h lists them all. */
#pragma once

#include "profile/profile.h"
#include "upload.pb-c.h"

/* What the sender says about the numbers in a file that does not say it itself. Each is NULL or 0 if absent.
 */
struct hints {
    const char *metric, *unit; /* Printable. */
    amount rate;               /* Samples or ticks a second, with AMOUNT_MAX_DECIMALS. */
    const enum aggregation *aggregation;
    bool has_kind; /* The sender has said what kind of profile it is, so no label need guess. */
};

struct import {
    struct profile profile;
    bool has_time;       /* The file says when it was made, and the reader has set the profile's start. */
    int64_t now_ms;      /* When it arrived. */
    uint8_t digest[16];  /* Of the file, however it was compressed. */
    GArray *warnings;    /* Of const char *: what the sender should know about how the file was read. */
    struct import *next; /* The file's next profile, or NULL. */

    /* What an agent says of its process, unchecked, or NULL; and the labels that all its series share. */
    const Ember__Process *process;
    struct labels process_labels;
};

/* Fills in the profile's stacks and series, and its span if the file has one. The result is in the arena, and
 * does not refer to `file`, which is not empty. */
typedef bool importer(struct arena *arena, struct cursor file, const struct hints *hints, struct import *out,
                      GError **error);

/* For a file whose parts are profiles, each with a span of its own. Set the first two, and zero the rest. */
struct import_parts {
    struct arena *arena;
    struct import *first; /* The reader's `out`. */

    /* Those of the part that is being read. */
    struct import *import;
    struct builder *builder;
    size_t count; /* Of the parts so far. */
};

/* Starts each part, the first too. Its id depends on its `bytes` and on the parts before it, so a file that
 * has been appended to adds only its new parts. All parts share their warnings and the limit on memory. */
MUST_USE bool import_next_part(struct import_parts *parts, struct cursor bytes, GError **error);

/* `text` is printable, and lasts as long as the import. */
static inline void import_warn(struct import *import, const char *text)
{
    g_array_append_val(import->warnings, text);
}
