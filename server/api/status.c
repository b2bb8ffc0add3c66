#include "api/routes.h"

#include "http/request_counts.h"
#include "http/response.h"
#include "store/damage.h"
#include "store/rollups.h"

#define US_DECIMALS 6

static bool probe(struct store *store)
{
    SCOPED_ARENA(arena);
    struct snapshot *snapshot;
    if (!snapshot_open(store, &snapshot, NULL))
        return false;
    arena_own(&arena, snapshot, (GDestroyNotify)snapshot_close);
    return snapshot_list_services(snapshot, &arena, "", &(GArray *){0}, NULL);
}

/* Asks it, unless it has been asked since the request arrived. However many ask, and however slowly the
 * database fails, none waits for more than one answer. */
static bool check_database(const struct request *request)
{
    static int64_t answered_us;
    static bool is_up;
    if (answered_us < request->handed_off_us) {
        int64_t asked_us = g_get_monotonic_time();
        is_up = probe(request->data.store);
        answered_us = is_up ? asked_us : g_get_monotonic_time();
    }
    return is_up;
}

/* Anyone may ask, so the reply names no node and no service. */
bool api_health(struct request *request, struct arena *arena, GError **error)
{
    (void)arena;
    bool is_up = check_database(request);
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

/* The samples of one metric. */
struct family {
    GString *out;
    const char *name;
};

static struct family family_open(GString *out, const char *type, const char *name, const char *help)
{
    g_string_append_printf(out, "# HELP emberline_%s %s\n# TYPE emberline_%s %s\n", name, help, name, type);
    return (struct family){out, name};
}

/* `suffix` has the rest of the name, and the labels. */
static void put_sample(struct family family, const char *suffix, amount value, unsigned decimals)
{
    g_string_append_printf(family.out, "emberline_%s%s ", family.name, suffix);
    amount_append(family.out, value, decimals);
    g_string_append_c(family.out, '\n');
}

static void put_causes(struct arena *arena, struct family family, const uint64_t counts[FAILURE_COUNT])
{
    for (enum failure failure = 0; failure < FAILURE_COUNT; failure++)
        put_sample(family, arena_printf(arena, "{cause=\"%s\"}", response_code(failure)), counts[failure], 0);
}

static void put_query_times(struct arena *arena, const struct request_counts *counts, GString *out)
{
    struct family family = family_open(out, "histogram", "query_duration_seconds",
                                       "Time to answer a query, with its wait for a worker.");
    uint64_t count = 0;
    for (size_t i = 0; i < QUERY_BUCKETS; i++) {
        const char *bound = i < G_N_ELEMENTS(query_bounds_us)
                                ? arena_printf(arena, "%g", (double)query_bounds_us[i] / 1e6)
                                : "+Inf";
        count += counts->queries[i];
        put_sample(family, arena_printf(arena, "_bucket{le=\"%s\"}", bound), count, 0);
    }
    put_sample(family, "_sum", counts->query_us, US_DECIMALS);
    put_sample(family, "_count", count, 0);
}

static void put_store(struct arena *arena, const struct store_stats *stats, GString *out)
{
    struct family family = family_open(out, "counter", "uploads_total", "Profiles that were acknowledged.");
    put_sample(family, "{result=\"stored\"}", stats->stored, 0);
    put_sample(family, "{result=\"duplicate\"}", stats->duplicates, 0);

    family = family_open(out, "counter", "agent_losses_total", "Losses that stored uploads reported.");
    for (size_t i = HEALTH_TRUNCATED_CALLS; i <= HEALTH_LOST_UPLOADS; i++)
        put_sample(family, arena_printf(arena, "{kind=\"%s\"}", health_names[i]), stats->health[i], 0);

    if (!stats->has_files)
        return;
    family = family_open(out, "gauge", "store_size_bytes", "Size on disk.");
    put_sample(family, "{file=\"database\"}", stats->file_bytes, 0);
    put_sample(family, "{file=\"log\"}", stats->log_bytes, 0);
}

/* The other figures matter most when the database is away. */
static void put_database(const struct request *request, GString *out)
{
    struct snapshot *snapshot;
    int64_t pending = 0;
    bool is_up = check_database(request) && snapshot_open(request->data.store, &snapshot, NULL);
    if (is_up) {
        is_up = snapshot_count_stale(snapshot, &pending, NULL);
        snapshot_close(snapshot);
    }
    put_sample(family_open(out, "gauge", "database_up", "Whether the database can be read."), "", is_up, 0);
    put_sample(family_open(out, "gauge", "database_damaged", "Whether damage has been found in it."), "",
               damage_is_known(), 0);
    if (is_up)
        put_sample(family_open(out, "gauge", "rollups_pending",
                               "Rollups of times over 17 minutes ago that are yet to be made."),
                   "", pending, 0);
}

bool api_metrics(struct request *request, struct arena *arena, GError **error)
{
    (void)error;
    const struct request_counts *counts = request->counts;
    struct store_stats stats = store_get_stats(request->data.store);
    GString *out = request->reply;
    request->media_type = "text/plain; version=0.0.4; charset=utf-8";
    put_store(arena, &stats, out);
    put_causes(
        arena,
        family_open(out, "counter", "uploads_refused_total", "Requests to store profiles that got an error."),
        counts->refused_uploads);
    put_causes(arena,
               family_open(out, "counter", "other_errors_total", "All other requests that got an error."),
               counts->other_errors);
    put_query_times(arena, counts, out);
    put_database(request, out);
    return true;
}
