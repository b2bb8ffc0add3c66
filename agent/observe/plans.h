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
    enum plan_note_kind kind;
    uint32_t distance;
    const char *text;
};

struct plans {
    struct planned_function *functions; /* by offset; those that only exist inlined have 0 */
    struct plan_note *notes;
    size_t function_count, note_count;
    const char *failure; /* NULL, or a clause that says why the module could not be planned at all */
    char module_name[PLAN_NAME_BYTES];
    void *memory; /* that all of those lie in */
};

#define PLANS_NO_MEMORY "the planner has run out of memory"
#define PLANS_NO_FILE "its file cannot be opened"

/* Gets the planner ready, which plans_make would otherwise do. Inside a host that takes the loader's lock, so
 * it must come before any thread waits for plans inside dlopen. */
void plans_prepare(const struct modules *modules);

/* Only if asked does it look for near names, and for functions that are only inlined, since that reads every
 * name. It never offers the functions of the loader, the vDSO or the agent's own libraries. The plans are for
 * this process alone, and must not be given to another user's. */
void plans_make(struct process *process, uint32_t module, const struct plan_query *queries, size_t count,
                bool wants_near_names, struct plans *out);
void plans_deinit(struct plans *plans);

/* What follows any module's name in a pattern, or NULL if that is not this module's. A program may also go by
 * the name that it was started under, which is NULL for a library. */
const char *plans_pattern_in(const char *pattern, const char *path, const char *program_name);

/* A clause that starts with "it" or "its". */
const char *refusal_text(enum refusal refusal);
