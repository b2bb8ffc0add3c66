/* Asks the planner (agent/plan) how to count functions of a process's modules. For the collector's thread,
 * which waits for the answer. */
#pragma once

#include "observe/modules.h"
#include "record/plan.h"

/* With a pattern, every function of the module that matches it; or else the one that starts at `offset`. */
struct plan_query {
    const char *pattern; /* as for --count, perhaps with a module in front */
    const char *value;   /* what follows the function and its colon in --value; or NULL */
    uint32_t offset;
};

/* A function that some query has matched, or that only exists inlined. */
struct planned_function {
    const struct plan *plan; /* with the values of every query that matched. It has been checked. */
    const char *name;        /* as a person would write it; NULL if it was asked for by its offset */
    uint64_t queries;        /* a mask of those among the first 64 that matched it */
};

/* Something to tell the user of one query. The text is a clause in lower case, with no control character. */
struct plan_note {
    uint32_t query;
    enum plan_note_kind {
        NOTE_NEAR_NAME, /* the text is a name that it nearly matched, and `distance` says how nearly */
        NOTE_BAD_VALUE, /* the text says why its value cannot be read in some function */
    } kind;
    uint32_t distance;
    const char *text;
};

struct plans {
    struct planned_function *functions; /* by offset; those that only exist inlined have 0 */
    struct plan_note *notes;
    size_t function_count, note_count;
    const char *failure; /* NULL, or a clause that says why the module could not be planned at all */
    void *memory;        /* that all of those lie in */
};

/* Looks for near names only if asked, since that reads every name. It never offers the functions of the
 * loader, the vDSO or the agent's own libraries. */
void plans_make(struct process *process, uint32_t module, const struct plan_query *queries, size_t count,
                bool wants_near_names, struct plans *out);
void plans_deinit(struct plans *plans);

/* A clause that starts with "it" or "its". */
const char *refusal_text(enum refusal refusal);
