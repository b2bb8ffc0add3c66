/* The reads that go almost straight to the back end. */
#include <string.h>

#include "store/backend.h"
#include "store/damage.h"
#include "store/stale.h"
#include "store/vector.h"

bool snapshot_open(struct store *store, struct snapshot **out, GError **error)
{
    return store_database(store)->backend->open_snapshot(store_database(store), out, error);
}

const struct metric_info *service_metric(const struct service *service, const char *name)
{
    for (size_t i = 0; i < service->metric_count; i++)
        if (strcmp(service->metrics[i].name, name) == 0)
            return &service->metrics[i];
    return NULL;
}

void snapshot_hide_rollups(struct snapshot *snapshot, bool hides)
{
    snapshot->hides_rollups = hides;
}

bool snapshot_clear_damage(struct snapshot *snapshot, GError **error)
{
    if ((*error)->code != FAILURE_DAMAGED)
        return false;
    g_clear_error(error);
    g_clear_error(snapshot->error);
    return true;
}

void snapshot_close(struct snapshot *snapshot)
{
    snapshot->hides_rollups = false;
    snapshot->backend->close_snapshot(snapshot);
}

bool snapshot_check(const struct snapshot *snapshot, GError **error)
{
    return error_check(*snapshot->error, error);
}

void snapshot_damaged(struct snapshot *snapshot, const char *what)
{
    SCOPED_ARENA(arena);
    damage_fail(snapshot->error, arena_printf(&arena, "%s does not decode", what));
}

bool snapshot_list_services(struct snapshot *snapshot, struct arena *arena, const char *name, GArray **out,
                            GError **error)
{
    *out = arena_array(arena, sizeof(struct service));
    snapshot->backend->list_services(snapshot, arena, name, *out);
    return snapshot_check(snapshot, error);
}

bool snapshot_list_rollups(struct snapshot *snapshot, struct arena *arena, const struct service *service,
                           unsigned level, struct span span, GArray **out, GError **error)
{
    *out = arena_array(arena, sizeof(struct rollup));
    if (!snapshot->hides_rollups)
        snapshot->backend->list_rollups(snapshot, arena, service, level, span, *out);
    return snapshot_check(snapshot, error);
}

bool snapshot_find_stale(struct snapshot *snapshot, struct arena *arena, struct stale_rollup *out,
                         GError **error)
{
    *out = (struct stale_rollup){0};
    snapshot->backend->find_stale(snapshot, arena, out);
    return snapshot_check(snapshot, error);
}

bool snapshot_count_stale(struct snapshot *snapshot, int64_t *out, GError **error)
{
    *out = snapshot->backend->count_stale(snapshot, time_now_ms() - MAX_GAUGE_HOLD_MS - ROLLUP_GRACE_MS);
    return snapshot_check(snapshot, error);
}

bool snapshot_list_contents(struct snapshot *snapshot, struct series_key key, GArray *out, GError **error)
{
    size_t kept = out->len;
    snapshot->backend->list_contents(snapshot, key, out);
    bool has_zero = false;
    for (size_t i = kept; i < out->len; i++) {
        int64_t content = g_array_index(out, int64_t, i);
        if (content > 0 || (content >= CONTENT_VALUES && !has_zero))
            g_array_index(out, int64_t, kept++) = MAX(content, 0);
        has_zero |= content == CONTENT_LATENCIES || content == CONTENT_VALUES;
    }
    g_array_set_size(out, kept);
    return snapshot_check(snapshot, error);
}

void snapshot_clear_cache(struct snapshot *snapshot)
{
    if (snapshot->backend->clear_cache)
        snapshot->backend->clear_cache(snapshot);
}

void snapshot_prefetch(struct snapshot *snapshot, const GArray *keys)
{
    if (snapshot->backend->prefetch)
        snapshot->backend->prefetch(snapshot, keys, NULL);
}
