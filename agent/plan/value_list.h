/* The values of one function, from all the queries that match it. */
#pragma once

#include "plan/matches.h"
#include "plan/reply.h"

/* It starts zeroed. */
struct value_list {
    struct plan_value values[PLAN_MOST_VALUES];
    struct query *queries[PLAN_MOST_VALUES];
    unsigned count;
    ARRAY(struct plan_enumerator) enumerators;
    uint32_t entry_registers; /* a mask of those that they need, by DWARF number */
};

/* Adds the match's value, if it has one, or else a note to the reply that says why not. */
void value_list_add(struct value_list *list, struct object *object, const struct match *match,
                    struct reply *reply);

/* For a function whose exits cannot be patched. */
void value_list_note_no_results(struct value_list *list, const struct match *match, struct reply *reply);
