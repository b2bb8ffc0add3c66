#include "merge/latency.h"

void latency_add_bucket(struct latency *latency, uint32_t bucket, uint64_t weight)
{
    latency->weights[bucket] += weight;
    latency->weight += weight;
    /* A call's bucket can arrive one upload after its maximum, which the range may have left out. */
    if (weight > 0)
        latency->max_ns = MAX(latency->max_ns, (uint64_t)latency_bucket_start_ns(bucket));
}

static void add_table(struct latency *latency, const struct stacks *stacks, struct latencies table)
{
    struct merge *merge = latency->merge;
    for (size_t row = 0; row < table.count; row++) {
        bool wanted = merge_leaf(merge, merge_path(merge, stacks, table.path[row])) == merge->focus;
        uint64_t timed = cursor_varint(&table.timed), max_ns = cursor_varint(&table.max_ns);
        if (wanted) {
            latency->timed += timed;
            latency->max_ns = MAX(latency->max_ns, max_ns);
        }
        for (size_t i = 0; i < table.bucket_count[row]; i++, table.bucket++) {
            uint64_t weight = cursor_varint(&table.weight);
            if (wanted)
                latency_add_bucket(latency, *table.bucket, weight);
        }
    }
}

void latency_add_profile(void *context, const struct profile *profile)
{
    struct latency *latency = context;
    merge_add_calls(latency->merge, profile);
    for (size_t i = 0; i < profile->series_count; i++)
        add_table(latency, profile->stacks, profile->series[i].latencies);
}

struct calls latency_calls(const struct latency *latency)
{
    const struct merge *merge = latency->merge;
    const struct count *count = counts_of(merge->counts, merge->focus);
    if (count->is_patched)
        return calls_of_count(count);
    struct calls calls = {.partial = function_is_partial(merge->functions, merge->focus)};
    for (uint32_t path = 1; path < merge->paths->count; path++)
        if (merge_leaf(merge, path) == merge->focus)
            calls_add(&calls, (struct calls){.count = merge_calls(merge, path),
                                             .known = merge_is(merge, path, MERGED_COUNTED)});
    return calls;
}

amount latency_percentile_ns(const struct latency *latency, unsigned percent)
{
    unsigned bucket = 0;
    for (amount below = latency->weights[0]; below * 100 < latency->weight * percent;)
        below += latency->weights[++bucket];
    amount middle = (latency_bucket_start_ns(bucket) + latency_bucket_start_ns(bucket + 1)) / 2;
    return MIN(middle, (amount)latency->max_ns);
}
