/* What .eh_frame says of a file's code: where functions begin and end, how deep their frames are, and where
 * exceptions land. */
#pragma once

#include "plan/object.h"

/* How far the stack pointer is below where it was at the function's entry, in bytes; or one of these. */
enum {
    DEPTH_UNKNOWN = INT32_MIN, /* it is not constant, or the code has no caller */
    DEPTH_UNDESCRIBED,         /* .eh_frame leaves the code out */
};

/* The code of one description: a function, or a part of one. */
struct extent {
    uint32_t start, end;
    uint32_t exception_table; /* or 0 */
};

uint32_t frames_count(struct object *object);

/* They are numbered by address. This is how many start at `offset` or before it. */
uint32_t frames_rank(struct object *object, uint32_t offset);

/* Returns 0 if there is no such number. */
uint32_t frames_start(struct object *object, uint32_t number);

MUST_USE bool frames_get(struct object *object, uint32_t number, struct extent *extent);
MUST_USE bool frames_find(struct object *object, uint32_t offset, struct extent *extent);

int32_t frames_depth_at(struct object *object, uint32_t offset);

/* An exception that is thrown in [start, end) lands at `landing`. */
typedef void landing_visit(void *context, uint32_t start, uint32_t end, uint32_t landing);

/* Returns false if the table makes no sense. */
MUST_USE bool frames_each_landing(struct object *object, struct extent extent, landing_visit *visit,
                                  void *context);
