/* Writes the records of a reply. If it grows too large, the request is abandoned. */
#pragma once

#include "plan/planner.h"

/* It starts zeroed. */
struct reply {
    struct planner_bytes bytes;
    size_t capacity_bytes;
};

/* The plan must be added next. The name may be NULL. */
void reply_begin_function(struct reply *reply, const char *name, uint64_t queries);

void reply_add(struct reply *reply, const void *bytes, size_t size_bytes);

/* Pads what has been added, so that another record can follow. */
void reply_end_function(struct reply *reply);

void reply_note(struct reply *reply, uint32_t query, enum plan_note_kind kind, unsigned distance,
                const char *text);
void reply_failure(struct reply *reply, const char *text);
