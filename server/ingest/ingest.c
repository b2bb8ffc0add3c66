#include "ingest/ingest.h"

#include <stdatomic.h>

/* How many failures an error spells out. */
#define MAX_LISTED 5

struct item {
    struct append append; /* First, so that the store's callback finds the rest. */
    struct ingest *ingest;
};

struct ingest {
    struct arena *arena;
    struct store *store;
    struct debug_files *debug_files;
    ingest_done *done;
    void *context;
    GArray *appends;     /* struct append *, one for each profile. */
    atomic_size_t holds; /* The caller's, and one for each append that is not done. */
};

struct ingest *ingest_begin(struct arena *arena, struct store *store, struct debug_files *debug_files,
                            ingest_done *done, void *context)
{
    struct ingest *ingest = ARENA_NEW(arena, struct ingest, 1);
    *ingest = (struct ingest){
        arena, store, debug_files, done, context, arena_array(arena, sizeof(struct append *)), 1};
    return ingest;
}

static bool is_worth_retrying(const GError *error)
{
    return error->code == FAILURE_INTERNAL || error->code == FAILURE_DAMAGED ||
           error->code == FAILURE_UNAVAILABLE || error->code == FAILURE_STORAGE_FULL;
}

/* A retry stores only what is missing, so one is asked for if it could help with any. */
static GError *join_errors(const GArray *appends)
{
    SCOPED_ARENA(arena);
    const char *reasons = "";
    const GError *worst = NULL;
    size_t failures = 0;
    for (size_t i = 0; i < appends->len; i++) {
        const GError *error = g_array_index(appends, struct append *, i)->error;
        if (error && failures++ < MAX_LISTED)
            reasons = arena_printf(&arena, "%s. Profile %zu: %s", reasons, i + 1, error->message);
        if (error && (!worst || is_worth_retrying(error)))
            worst = error;
    }
    if (!worst || appends->len == 1)
        return worst ? g_error_copy(worst) : NULL;
    return g_error_new(FAILURE_DOMAIN, worst->code, "%zu of the %u profiles are stored%s",
                       appends->len - failures, appends->len, reasons);
}

void ingest_end(struct ingest *ingest)
{
    if (--ingest->holds > 0)
        return;
    struct ingest_result result = {join_errors(ingest->appends), true, {TIME_MAX_MS, TIME_MIN_MS}};
    for (size_t i = 0; i < ingest->appends->len; i++) {
        struct append *append = g_array_index(ingest->appends, struct append *, i);
        struct profile stored = {.start_ms = append->start_ms, .duration_ns = append->duration_ns};
        result.is_duplicate &= append->duplicate;
        if (!append->error)
            result.span = (struct span){MIN(result.span.from_ms, stored.start_ms),
                                        MAX(result.span.until_ms, profile_end_ms(&stored))};
        g_clear_error(&append->error);
    }
    ingest->done(ingest->context, result);
}

static void on_stored(struct append *append)
{
    ingest_end(((struct item *)append)->ingest);
}

static struct append *add_append(struct ingest *ingest)
{
    struct item *item = ARENA_NEW(ingest->arena, struct item, 1);
    *item = (struct item){{.done = on_stored}, ingest};
    g_array_append_vals(ingest->appends, &(struct append *){&item->append}, 1);
    return &item->append;
}

void ingest_add(struct ingest *ingest, const struct import *import)
{
    for (; import; import = import->next) {
        const struct stacks *stacks = import->profile.stacks;
        for (size_t i = 0; i < stacks->module_count; i++)
            debug_files_mention(ingest->debug_files, &stacks->modules[i]);
        ingest->holds++;
        store_append(ingest->store, &import->profile, add_append(ingest));
    }
}

void ingest_refuse(struct ingest *ingest, GError *error)
{
    add_append(ingest)->error = error;
}
