#include "rollup/scheduler.h"

#include <stdatomic.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/query_budget.h"
#include "base/workers.h"
#include "rollup/build.h"
#include "store/levels.h"
#include "symbols/symbol.h"

#define NICENESS 10
#define IDLE_US (G_TIME_SPAN_SECOND / 2)
/* The pause after a transient failure, such as a full disk. */
#define RETRY_US (5 * G_TIME_SPAN_SECOND)

struct rollup_scheduler {
    struct query_budget budget; /* First, so that its review finds the rest. */
    int64_t memory_bytes;
    atomic_bool stopping;
    struct store *store;
    struct debug_files *debug_files;
    struct workers *thread;
    GAsyncQueue *stop_queue; /* Anything in it wakes the thread to stop. */
    bool failing;
    int64_t silent_until_us; /* Limits the log lines about rollups that are given up. */
};

/* These failures come from outside the rollup, so it is tried again. After any other it is given up, so that
 * it does not hold up the rest. */
static bool is_transient(const GError *error)
{
    return error->code == FAILURE_CONFLICT || error->code == FAILURE_UNAVAILABLE ||
           error->code == FAILURE_STORAGE_FULL;
}

static bool review(struct query_budget *budget, int64_t needed_bytes, GError **error)
{
    if (((struct rollup_scheduler *)budget)->stopping)
        return FAIL(error, FAILURE_UNAVAILABLE, "the server is stopping");
    return needed_bytes <= budget->most_bytes ||
           FAIL(error, FAILURE_TOO_COSTLY, "it takes more memory than --query-memory, %zu MiB",
                (size_t)budget->most_bytes / MIB);
}

/* Takes over the snapshot, so that the log can be checkpointed as soon as it has been read. */
static bool remake(struct rollup_scheduler *scheduler, struct snapshot *snapshot, struct arena *arena,
                   const struct stale_rollup *stale, GError **error)
{
    struct rollup_writer *writer = rollup_writer_create(arena, scheduler->store, stale);
    const struct rollup_index *index = NULL;
    scheduler->budget = (struct query_budget){scheduler->memory_bytes, .review = review};
    query_budget_begin(&scheduler->budget);
    bool built = stale->level >= LEVEL_COUNT ||
                 build_rollup(scheduler->debug_files, snapshot, arena, stale, writer, &index, error);
    built = query_budget_end(error) && built;
    snapshot_close(snapshot);
    if (!built && is_transient(*error))
        return false;
    if (!built && g_get_monotonic_time() >= scheduler->silent_until_us) {
        scheduler->silent_until_us = g_get_monotonic_time() + G_TIME_SPAN_MINUTE;
        log_line("%s has no rollup from %s to %s, so queries of that time are slower: %s", stale->service,
                 time_format(arena, stale->span.from_ms), time_format(arena, stale->span.until_ms),
                 (*error)->message);
    }
    g_clear_error(error);
    return rollup_writer_publish(writer, built ? index : NULL, error);
}

/* False if none is due, or after a failure. */
static bool make_one(struct rollup_scheduler *scheduler, GError **error)
{
    SCOPED_ARENA(arena);
    struct snapshot *snapshot;
    struct stale_rollup stale;
    if (!snapshot_open(scheduler->store, &snapshot, error))
        return false;
    if (snapshot_find_stale(snapshot, &arena, &stale, error) && stale.service)
        return remake(scheduler, snapshot, &arena, &stale, error);
    snapshot_close(snapshot);
    return false;
}

static void make_rollups(void *context)
{
    struct rollup_scheduler *scheduler = context;
    while (!scheduler->stopping) {
        g_autoptr(GError) error = NULL;
        bool made = make_one(scheduler, &error);
        bool failed = error && error->code != FAILURE_CONFLICT && !scheduler->stopping;
        if (failed && !scheduler->failing)
            log_line("cannot make rollups, and will keep trying: %s", error->message);
        scheduler->failing = failed || (scheduler->failing && !made);
        if (failed || (!made && !error))
            g_async_queue_timeout_pop(scheduler->stop_queue, failed ? RETRY_US : IDLE_US);
    }
}

struct rollup_scheduler *rollup_scheduler_create(struct store *store, struct debug_files *debug_files,
                                                 size_t memory_bytes)
{
    struct rollup_scheduler *scheduler = g_new(struct rollup_scheduler, 1);
    *scheduler = (struct rollup_scheduler){
        .memory_bytes = (int64_t)memory_bytes,
        .store = store,
        .debug_files = debug_files,
        .thread = workers_create("rollup", 1, SYMBOL_STACK_BYTES, NICENESS, make_rollups),
        .stop_queue = g_async_queue_new()};
    workers_submit(scheduler->thread, scheduler);
    return scheduler;
}

void rollup_scheduler_destroy(struct rollup_scheduler *scheduler)
{
    scheduler->stopping = true;
    g_async_queue_push(scheduler->stop_queue, scheduler);
    workers_destroy(scheduler->thread);
    g_async_queue_unref(scheduler->stop_queue);
    g_free(scheduler);
}
