#include "http/request_counts.h"

const int64_t query_bounds_us[QUERY_BUCKETS - 1] = {3000,    10000,   30000,    100000,  300000,
                                                    1000000, 3000000, 10000000, 30000000};

static void count_query(struct request_counts *counts, int64_t duration_us)
{
    size_t bucket = 0;
    while (bucket < G_N_ELEMENTS(query_bounds_us) && duration_us > query_bounds_us[bucket])
        bucket++;
    counts->queries[bucket]++;
    counts->query_us += duration_us;
}

/* An empty body is how `emberline run` asks whether it may upload. */
static bool is_probe(const struct request *request, const struct route *route)
{
    return !route->pyroscope && request->error->code == FAILURE_PROFILE && request->body->len == 0;
}

void request_counts_add(struct request_counts *counts, const struct request *request,
                        const struct route *route)
{
    if (request->handed_off_us && route->read && !route->is_scrape)
        count_query(counts, g_get_monotonic_time() - request->handed_off_us);
    if (!request->error)
        return;
    bool is_upload =
        route && route->write && !route->needs_admin && !route->spools && !is_probe(request, route);
    (is_upload ? counts->refused_uploads : counts->other_errors)[request->error->code]++;
}
