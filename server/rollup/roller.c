#include "rollup/roller.h"

#include <stdatomic.h>

#include "base/allowance.h"
#include "base/log.h"
#include "base/workers.h"
#include "profile/limits.h"
#include "query/symbol.h"
#include "rollup/build.h"
#include "store/levels.h"

#define NICENESS 10
#define IDLE_US (G_TIME_SPAN_SECOND / 2)
/* After a failure that may pass, such as a full disk. */
#define RETRY_US (5 * G_TIME_SPAN_SECOND)

struct roller {
    struct allowance allowance; /* First, so that its review finds the rest. */
    int64_t memory_bytes;
    atomic_bool stopping;
    struct builder builder;
    struct workers *thread;
    GAsyncQueue *alarm; /* Anything in it ends a rest. */
    bool failing;
    int64_t silent_until_us; /* About rollups that it gives up. */
};

/* The one above it. False if there is none. */
static bool find_next(const struct stale *stale, struct stale *out)
{
    *out = (struct stale){.level = stale->level + 1};
    if (out->level < LEVEL_COUNT)
        out->span = span_around(stale->span.from_ms, levels[out->level].width_ms);
    return out->level < LEVEL_COUNT;
}

/* Only those failures may pass that come from outside the rollup. After any other it is given up, so that it
 * does not hold up the rest. */
static bool may_pass(const GError *error)
{
    return error->code == FAILURE_CONFLICT || error->code == FAILURE_UNAVAILABLE ||
           error->code == FAILURE_STORAGE_FULL;
}

static bool review(struct allowance *allowance, int64_t needed_bytes, GError **error)
{
    if (((struct roller *)allowance)->stopping)
        return FAIL(error, FAILURE_UNAVAILABLE, "the server is stopping");
    return needed_bytes <= allowance->most_bytes ||
           FAIL(error, FAILURE_TOO_COSTLY, "it takes more memory than --query-memory, %zu MiB",
                (size_t)allowance->most_bytes / MIB);
}

/* Takes over the snapshot, so that the log can be checkpointed as soon as it has been read. */
static bool remake(struct roller *roller, struct snapshot *snapshot, struct arena *arena,
                   const struct stale *stale, GError **error)
{
    struct draft *draft = draft_create(arena, roller->builder.store, stale);
    const struct roster *roster = NULL;
    roller->allowance = (struct allowance){roller->memory_bytes, .review = review};
    allowance_begin(&roller->allowance);
    bool built = stale->level >= LEVEL_COUNT ||
                 build_rollup(&roller->builder, snapshot, arena, stale, draft, &roster, error);
    built = allowance_end(error) && built;
    snapshot_close(snapshot);
    if (!built && may_pass(*error))
        return false;
    if (!built && g_get_monotonic_time() >= roller->silent_until_us) {
        roller->silent_until_us = g_get_monotonic_time() + G_TIME_SPAN_MINUTE;
        log_line("%s has no rollup from %s to %s, so queries of that time are slower: %s", stale->service,
                 time_format(arena, stale->span.from_ms), time_format(arena, stale->span.until_ms),
                 (*error)->message);
    }
    g_clear_error(error);
    struct stale next;
    return draft_publish(draft, built ? roster : NULL, find_next(stale, &next) ? &next : NULL, error);
}

/* False if none is due, or after a failure. */
static bool make_one(struct roller *roller, GError **error)
{
    SCOPED_ARENA(arena);
    struct snapshot *snapshot;
    struct stale stale;
    if (!snapshot_open(roller->builder.store, &snapshot, error))
        return false;
    if (snapshot_find_stale(snapshot, &arena, &stale, error) && stale.service)
        return remake(roller, snapshot, &arena, &stale, error);
    snapshot_close(snapshot);
    return false;
}

static void roll(void *context)
{
    struct roller *roller = context;
    while (!roller->stopping) {
        g_autoptr(GError) error = NULL;
        bool made = make_one(roller, &error);
        bool failed = error && error->code != FAILURE_CONFLICT && !roller->stopping;
        if (failed && !roller->failing)
            log_line("cannot make rollups, and will keep trying: %s", error->message);
        roller->failing = failed || (roller->failing && !made);
        if (failed || (!made && !error))
            g_async_queue_timeout_pop(roller->alarm, failed ? RETRY_US : IDLE_US);
    }
}

struct roller *roller_create(struct store *store, struct library *library, size_t memory_bytes)
{
    struct roller *roller = g_new(struct roller, 1);
    *roller = (struct roller){.memory_bytes = (int64_t)memory_bytes,
                              .builder = {store, library},
                              .thread = workers_create("roller", 1, SYMBOL_STACK_BYTES, NICENESS, roll),
                              .alarm = g_async_queue_new()};
    workers_submit(roller->thread, roller);
    return roller;
}

void roller_destroy(struct roller *roller)
{
    roller->stopping = true;
    g_async_queue_push(roller->alarm, roller);
    workers_destroy(roller->thread);
    g_async_queue_unref(roller->alarm);
    g_free(roller);
}
