/* A stretch of code, decoded from end to end: a function, or a part that the compiler has moved out of one.
 */
#pragma once

#include "plan/frames.h"
#include "plan/machine.h"
#include "plan/scratch.h"

struct part {
    struct extent extent;
    uint8_t *bytes;
    ARRAY(struct step) steps; /* at least one */
    bool may_be_function;     /* that never returns, rather than a part of the one that jumps to it */
};

/* Returns false, and leaves nothing to free, unless all of it is instructions. */
MUST_USE bool part_init(struct part *part, struct object *object, struct extent extent);
void part_deinit(struct part *part);

static inline bool part_holds(const struct part *part, uint32_t offset)
{
    return offset >= part->extent.start && offset < part->extent.end;
}

static inline const uint8_t *part_bytes(const struct part *part, const struct step *step)
{
    return part->bytes + (step->offset - part->extent.start);
}

static inline struct step *part_last(const struct part *part)
{
    return &part->steps.items[part->steps.count - 1];
}

/* The instruction that this byte of the part belongs to. */
struct step *part_step_over(const struct part *part, uint32_t offset);

/* Whether any of its direct jumps goes to [start, end). */
bool part_jumps_to(const struct part *part, uint32_t start, uint32_t end);

/* Whether it has a return, or a jump that may leave it. */
bool part_has_exit(const struct part *part);
