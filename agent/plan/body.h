/* All the code of a function, and every place in it that something may jump to. It is found from the function
 * alone: its own jumps, its jump tables and its exception tables. Where those leave a doubt, it says so. */
#pragma once

#include "plan/part.h"

#define BODY_MOST_PARTS 16

struct body {
    struct object *object;
    struct part parts[BODY_MOST_PARTS]; /* the first has the entry */
    unsigned part_count;
    ARRAY(uint32_t) cases; /* where its jumps through pointers may lead */

    bool is_open;       /* any instruction may be a target, though not marked as one */
    bool is_unclear;    /* its exits cannot all be told */
    bool passes_labels; /* an address in it may be in any register */
};

#define BODY_EACH_PART(item, body)                                                                           \
    for (struct part * (item) = (body)->parts; (item) < (body)->parts + (body)->part_count; (item)++)

/* Sets the steps' `is_target`, `is_split` and `landing`. Whatever it returns, call body_deinit. */
enum refusal body_init(struct body *body, struct object *object, struct extent extent);
void body_deinit(struct body *body);

/* Or NULL. */
struct part *body_part_at(struct body *body, uint32_t offset);

/* Whether a jump table or an exception may lead there. */
bool body_has_hidden_way_to(struct body *body, uint32_t offset);

/* Whether it may have one of rseq(2)'s restartable sequences, as tcmalloc does. */
bool body_may_restart(struct body *body);

/* Takes in the code that a jump table or an exception leads to, if that is the function's. Returns the part
 * that holds `offset`, or NULL. */
struct part *body_claim(struct body *body, uint32_t offset);
