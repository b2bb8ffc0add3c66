#include "http/allowance.h"

#include "profile/limits.h"
#include "query/tree.h"

#define NARROW_IT "narrow it with from and until, or with match, or start the server with a larger "

struct allowance *allowance_create(struct arena *arena, struct query_limits limits)
{
    struct allowance *allowance = ARENA_NEW(arena, struct allowance, 1);
    *allowance =
        (struct allowance){limits, g_get_monotonic_time(), .arena = arena, .wanted_nodes = ALL_NODES};
    return allowance;
}

static size_t size_bytes(const struct allowance *allowance)
{
    const struct merge *merge = allowance->merge;
    size_t paths = merge ? merge->paths->count : 0;
    return allowance->arena->size_bytes + allowance->held_bytes + (merge ? merge_size_bytes(merge) : 0) +
           paths * sizeof(amount) + MIN(paths, allowance->wanted_nodes) * sizeof(struct node) +
           (allowance->timeline ? timeline_builder_size_bytes(allowance->timeline) : 0) +
           (allowance->values ? values_builder_size_bytes(allowance->values) : 0);
}

bool allowance_check(void *context, GError **error)
{
    const struct allowance *allowance = context;
    if ((g_get_monotonic_time() - allowance->began_us) / 1000 >= allowance->limits.time_ms)
        return FAIL(error, FAILURE_TOO_COSTLY,
                    "the query takes longer than the limit of %g s; " NARROW_IT "--query-time",
                    (double)allowance->limits.time_ms / 1000);
    return size_bytes(allowance) <= (size_t)allowance->limits.memory_bytes ||
           FAIL(error, FAILURE_TOO_COSTLY,
                "the query takes more memory than the limit of %zu MiB; " NARROW_IT "--query-memory",
                (size_t)allowance->limits.memory_bytes / MIB);
}
