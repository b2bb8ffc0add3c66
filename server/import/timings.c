#include "import/timings.h"

struct cell {
    uint32_t series, path, bucket;
    uint64_t count, max_ns;
};

struct timings {
    struct path_table *numbers; /* Of the cells, from 1: by series and bucket, and by path. */
    GArray *cells;
};

struct timings *timings_create(struct arena *arena)
{
    struct timings *timings = ARENA_NEW(arena, struct timings, 1);
    *timings = (struct timings){path_table_create(arena), arena_array(arena, sizeof(struct cell))};
    return timings;
}

void timings_add(struct timings *timings, uint32_t series, uint32_t path, uint64_t duration_ns)
{
    uint32_t bucket = latency_bucket(duration_ns);
    uint32_t index = path_table_intern(timings->numbers, series * LATENCY_BUCKETS + bucket, path) - 1;
    if (index == timings->cells->len)
        g_array_append_vals(timings->cells, &(struct cell){.series = series, path, bucket}, 1);
    struct cell *cell = &g_array_index(timings->cells, struct cell, index);
    cell->count++;
    cell->max_ns = MAX(cell->max_ns, duration_ns);
}

static int compare_cells(const void *left, const void *right)
{
    const struct cell *a = left, *b = right;
    return a->series != b->series ? amount_descending(b->series, a->series)
           : a->path != b->path   ? amount_descending(b->path, a->path)
                                  : amount_descending(b->bucket, a->bucket);
}

static struct cursor column_create(struct arena *arena, size_t count)
{
    const uint8_t *bytes = arena_alloc(arena, count * VARINT_MAX_BYTES + 1);
    return (struct cursor){bytes, bytes, false};
}

static void column_append(struct cursor *column, uint64_t value)
{
    column->end = put_varint((uint8_t *)column->end, value);
}

static struct latencies build_table(struct arena *arena, const struct cell *cells, size_t count)
{
    uint32_t *paths = ARENA_NEW(arena, uint32_t, count), *bucket_counts = ARENA_NEW(arena, uint32_t, count);
    uint32_t *buckets = ARENA_NEW(arena, uint32_t, count);
    struct latencies table = {.bucket_total = count,
                              .path = paths,
                              .bucket_count = bucket_counts,
                              .bucket = buckets,
                              .timed = column_create(arena, count),
                              .max_ns = column_create(arena, count),
                              .weight = column_create(arena, count)};
    for (size_t i = 0; i < count; table.count++) {
        uint64_t timed = 0;
        for (paths[table.count] = cells[i].path; i < count && cells[i].path == paths[table.count]; i++) {
            bucket_counts[table.count]++;
            buckets[i] = cells[i].bucket;
            column_append(&table.weight, cells[i].count);
            timed += cells[i].count;
        }
        column_append(&table.timed, timed);
        column_append(&table.max_ns, cells[i - 1].max_ns);
    }
    return table;
}

void timings_finish(struct timings *timings, struct arena *arena, struct profile *profile)
{
    g_array_sort(timings->cells, compare_cells);
    const struct cell *cells = (const struct cell *)timings->cells->data;
    for (size_t first = 0, end = 0; first < timings->cells->len; first = end) {
        while (end < timings->cells->len && cells[end].series == cells[first].series)
            end++;
        profile->series[cells[first].series].latencies = build_table(arena, cells + first, end - first);
    }
}
