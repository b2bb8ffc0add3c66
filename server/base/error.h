/* How the server fails: a function returns false or NULL, and sets a GError whose message names the cause
 * and the fix. A message may reach a terminal, so text from outside enters it only once it is printable.
 *
 * Running out of memory is not among the failures. Inputs are bounded instead, and GLib aborts. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define MUST_USE __attribute__((warn_unused_result))

enum failure {
    FAILURE_PARAMETER,
    FAILURE_PROFILE,
    FAILURE_DEBUG_FILE,
    FAILURE_AMBIGUOUS,
    FAILURE_UNAUTHORIZED,
    FAILURE_FORBIDDEN,
    FAILURE_NOT_FOUND,
    FAILURE_METHOD,
    FAILURE_CONFLICT,
    FAILURE_TOO_LARGE,
    FAILURE_TOO_OLD,
    FAILURE_TOO_NEW,
    FAILURE_UNSUPPORTED,
    FAILURE_TOO_COSTLY,
    FAILURE_CANCELLED,
    FAILURE_INTERNAL,
    FAILURE_DAMAGED,
    FAILURE_UNAVAILABLE,
    FAILURE_STORAGE_FULL,
    FAILURE_COUNT,
};

#define FAILURE_DOMAIN g_quark_from_static_string("emberline")

static inline bool failed(void)
{
    return false;
}

/* Sets *error and is false: `return FAIL(error, FAILURE_PROFILE, "line %d has no weight", line);` */
#define FAIL(error, failure, ...) (g_set_error(error, FAILURE_DOMAIN, failure, __VA_ARGS__), failed())

/* Says where an error that is already set arose, and is false. */
#define FAIL_IN(error, ...) (g_prefix_error(error, __VA_ARGS__), failed())

/* For an object that keeps its first error: true if `kept` is NULL, and otherwise fails with a copy. */
static inline bool error_check(const GError *kept, GError **error)
{
    if (kept && error)
        g_propagate_error(error, g_error_copy(kept));
    return !kept;
}
