/* How replies show counts of calls, as JSON and in tables. */
#pragma once

#include "api/v1/reply.h"

/* Into an open object: "calls" and "partial"; and for a function's own, its estimate too if it has one. */
void json_calls(GString *out, struct calls calls);
void json_function_calls(const struct reply *reply, uint32_t function, struct calls calls);

/* Null where calls are unknown or partial. */
void json_counted_total(GString *out, const char *key, const struct tree *tree, struct calls calls,
                        amount total);

/* The mean time of a patched function's call, in the query's metric. NaN if there is no such thing. */
double reply_ns_per_call(const struct reply *reply, uint32_t function);

/* What the cells of a table have shown that needs explaining. Zeroed, it is empty. */
struct call_notes {
    bool has_partial, has_estimate, has_unknown, has_function_count;
};

/* For a count that is not a function's whole: that of a path, say. */
const char *cell_calls(struct arena *arena, struct calls calls, struct call_notes *notes);

/* For a function's own, which shows its estimate if it has one. */
const char *cell_function_calls(const struct reply *reply, uint32_t function, struct calls calls,
                                struct call_notes *notes);

/* Notes that the table has no count for a function, if a user could get one. */
void call_notes_add_unknown(struct call_notes *notes, const struct reply *reply, uint32_t function);

void call_notes_write(struct call_notes notes, GString *out);

/* A line with the function's estimate in full, if it has one. */
void reply_write_estimate(const struct reply *reply, uint32_t function);

/* For under a table of counts by caller, where any function is partial or patched. */
#define INHERITED_NOTE                                                                                       \
    "\nA caller's count includes what was done through functions that were not being counted.\n"
