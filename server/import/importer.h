/* What the reader of a format is given, and what it gives back. formats.h lists them all. */
#pragma once

#include "profile/profile.h"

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
};

/* Fills in the profile's stacks and series, and its span if the file has one. The result is in the arena, and
 * does not refer to `file`, which is not empty. */
typedef bool importer(struct arena *arena, struct cursor file, const struct hints *hints, struct import *out,
                      GError **error);

/* For a file that holds several profiles, each with a span of its own: adds one after `last`, for the reader
 * to fill in. They share their warnings. */
struct import *import_another(struct arena *arena, struct import *last);

/* `text` is printable, and lasts as long as the import. */
static inline void import_warn(struct import *import, const char *text)
{
    g_array_append_val(import->warnings, text);
}
