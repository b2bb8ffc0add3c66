#include "store/probes.h"

#include "store/backend.h"

bool store_is_shared(const struct store *store)
{
    return store_database(store)->backend->is_shared;
}

bool store_put_probe(struct store *store, const struct probe *probe, GError **error)
{
    return store_database(store)->backend->put_probe(store_database(store), probe, error);
}

bool store_put_probe_outcomes(struct store *store, const GArray *outcomes, GError **error)
{
    return store_database(store)->backend->put_probe_outcomes(store_database(store), outcomes, error);
}

bool snapshot_list_probes(struct snapshot *snapshot, struct arena *arena, int64_t now_ms, GArray **out,
                          GError **error)
{
    *out = arena_array(arena, sizeof(struct probe));
    snapshot->backend->list_probes(snapshot, arena, now_ms, *out);
    return snapshot_check(snapshot, error);
}

bool snapshot_list_probe_outcomes(struct snapshot *snapshot, struct arena *arena, int64_t probe_id,
                                  GArray **out, GError **error)
{
    *out = arena_array(arena, sizeof(struct probe_outcome));
    snapshot->backend->list_probe_outcomes(snapshot, arena, probe_id, *out);
    for (size_t i = 0; i < (*out)->len; i++)
        if ((unsigned)g_array_index(*out, struct probe_outcome, i).state >= PROBE_STATES) {
            snapshot_damaged(snapshot, "a probe's outcome");
            break;
        }
    return snapshot_check(snapshot, error);
}
