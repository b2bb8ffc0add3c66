/* Merged call paths, written in the formats of other tools. docs/reference/export-formats.md describes each.
 */
#pragma once

#include "base/limits.h"
#include "base/output.h"
#include "merge/addresses.h"
#include "merge/tree.h"

#define MAX_EXPORT_BYTES (1024 * MIB)

/* What the numbers are. Its text is printable. */
struct subject {
    const char *title;   /* Which service, metric and labels. */
    const char *summary; /* How much, and when. */
    const char *metric, *unit;
    enum aggregation aggregation;
    unsigned decimals;
    struct period period;
    bool is_partial; /* They are counts with gaps, as the summary says. */
    bool is_inverted;
    const char *search; /* What the paths were chosen by, or NULL. */
};

/* A semicolon in a name becomes a colon. */
MUST_USE bool folded_write(const struct subject *subject, const struct tree *tree, struct output *output,
                           GError **error);

/* Gzipped. The merge is one of function lines. Fails if the values are too large for 64 bits in any unit. */
MUST_USE bool pprof_write(const struct subject *subject, const struct merge *merge, struct output *output,
                          GError **error);

/* Fails if a value is negative. */
MUST_USE bool speedscope_write(const struct subject *subject, const struct tree *tree, struct output *output,
                               GError **error);

/* For clang's -fprofile-sample-use. Fails unless the frames' resolver has the build's DWARF. */
MUST_USE bool llvm_sample_write(const char *title, const struct build *build, struct frames *frames,
                                GString *out, GError **error);

/* What makes the drawing interactive: web/src/svg, bundled. */
struct svg_viewer {
    const char *script, *style;
};

MUST_USE bool svg_write(const struct subject *subject, const struct tree *tree, struct svg_viewer viewer,
                        GString *out, GError **error);

/* Most formats repeat a whole path for each value, so a deep tree's file can dwarf the tree. Writers work out
 * the size of what repeats first. */
MUST_USE static inline bool export_check_size(size_t size_bytes, GError **error)
{
    return size_bytes <= MAX_EXPORT_BYTES ||
           FAIL(error, FAILURE_TOO_LARGE, "the export would pass the limit of %zu MiB; narrow the selection",
                MAX_EXPORT_BYTES / MIB);
}
