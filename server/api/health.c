/* GET /healthz. */
#include "api/health.h"

#include "api/v1/endpoints.h"
#include "store/damage.h"

static bool probe(struct store *store, GError **error)
{
    SCOPED_ARENA(arena);
    struct snapshot *snapshot;
    if (!snapshot_open(store, &snapshot, error))
        return false;
    arena_own(&arena, snapshot, (GDestroyNotify)snapshot_close);
    return snapshot_list_services(snapshot, &arena, "", &(GArray *){0}, error);
}

/* However many ask, and however slowly the database fails, none waits for more than one answer. */
bool health_check_database(const struct request *request, GError **error)
{
    static int64_t answered_us;
    static GError *answer;
    if (answered_us < request->handed_off_us) {
        g_clear_error(&answer);
        int64_t asked_us = g_get_monotonic_time();
        answered_us = probe(request->data.store, &answer) ? asked_us : g_get_monotonic_time();
    }
    if (answer)
        g_propagate_error(error, g_error_copy(answer));
    return !answer;
}

/* Anyone may ask, so the reply names no node and no service. */
bool api_health(struct request *request, struct arena *arena, GError **error)
{
    (void)arena;
    bool is_up = health_check_database(request, NULL);
    /* Servers that share a database share its damage, and a balancer that left them all would lose the rest.
     */
    if (damage_is_known() && store_get_stats(request->data.store).has_files)
        return FAIL(error, FAILURE_UNAVAILABLE,
                    "the database is damaged; \"emberline check\" lists what is affected");
    if (!is_up)
        return FAIL(error, FAILURE_UNAVAILABLE, "the database cannot be read");
    request->media_type = MEDIA_TEXT;
    g_string_append(request->reply, damage_is_known() ? "damaged\n" : "ok\n");
    return true;
}
