#include "rollup/sums.h"

struct metric_row {
    amount value;
    double variance;
};

struct metric_sum metric_sum_create(struct arena *arena)
{
    return (struct metric_sum){.rows = path_rows_create(arena, sizeof(struct metric_row))};
}

static inline struct metric_row *metric_row_of(struct metric_sum *sum, uint32_t path)
{
    uint32_t row = path_rows_find(&sum->rows, path);
    return &g_array_index(sum->rows.items, struct metric_row, row);
}

static void take_variances(struct metric_sum *sum, struct arena *arena, struct metric *out)
{
    float *variances = arena_alloc(arena, out->count * sizeof *variances);
    double total = 0;
    for (size_t i = 0; i < out->count; i++)
        total += variances[i] = (float)metric_row_of(sum, out->path[i])->variance;
    out->has_variance = true;
    out->total_variance = (float)total;
    out->variance = variances;
}

void metric_sum_add(struct metric_sum *sum, const struct metric *metric, struct renumbering numbers,
                    int64_t weight)
{
    sum->has_variance |= metric->has_variance;
    for (size_t i = 0; i < metric->count; i++) {
        struct metric_row *row = metric_row_of(sum, renumbered(numbers.paths, metric->path[i]));
        row->value += metric->value[i] * weight;
        row->variance += metric_variance(metric, i) * (double)weight;
    }
}

/* A row that comes to 0 stays, since it says that its path was seen. */
void metric_sum_take(struct metric_sum *sum, struct arena *arena, struct metric *out)
{
    out->count = sum->rows.paths->len;
    out->path = path_rows_sorted_paths(&sum->rows, arena);
    amount *values = arena_alloc(arena, out->count * sizeof *values);
    for (size_t i = 0; i < out->count; i++)
        out->total += values[i] = metric_row_of(sum, out->path[i])->value;
    out->value = values;
    if (sum->has_variance)
        take_variances(sum, arena, out);
    sum->has_variance = false;
    path_rows_clear(&sum->rows);
}

/* A path's calls fall in few of the buckets, and those are close together. So its histogram is in pages. */
#define PAGE_BUCKETS 16
#define PAGES (LATENCY_BUCKETS / PAGE_BUCKETS)

struct bucket_page {
    uint64_t weights[PAGE_BUCKETS];
};

struct latency_row {
    uint64_t timed, max_ns;
    uint32_t pages[PAGES]; /* Indexes. Page 0 stays empty, and stands for all that are. */
};

struct latency_sum latency_sum_create(struct arena *arena)
{
    return (struct latency_sum){.rows = path_rows_create(arena, sizeof(struct latency_row)),
                                .pages = g_array_set_size(arena_array(arena, sizeof(struct bucket_page)), 1)};
}

static struct latency_row *row_of(struct latency_sum *sum, uint32_t path)
{
    uint32_t row = path_rows_find(&sum->rows, path);
    return &g_array_index(sum->rows.items, struct latency_row, row);
}

static void add_count(struct latency_sum *sum, uint64_t *count, uint64_t more)
{
    sum->overflowed |= __builtin_add_overflow(*count, more, count);
}

void latency_sum_add(struct latency_sum *sum, struct latencies table, struct renumbering numbers)
{
    for (size_t i = 0; i < table.count; i++) {
        struct latency_row *row = row_of(sum, renumbered(numbers.paths, table.path[i]));
        uint64_t max_ns = cursor_varint(&table.max_ns);
        row->max_ns = MAX(row->max_ns, max_ns);
        add_count(sum, &row->timed, cursor_varint(&table.timed));
        for (size_t k = 0; k < table.bucket_count[i]; k++, table.bucket++) {
            uint32_t *page = &row->pages[*table.bucket / PAGE_BUCKETS];
            if (*page == 0)
                *page = g_array_set_size(sum->pages, sum->pages->len + 1)->len - 1;
            add_count(
                sum,
                &g_array_index(sum->pages, struct bucket_page, *page).weights[*table.bucket % PAGE_BUCKETS],
                cursor_varint(&table.weight));
        }
    }
}

/* Returns how many buckets it has put. */
static uint32_t put_histogram(const struct latency_sum *sum, const struct latency_row *row, GArray *buckets,
                              GString *weights)
{
    size_t before = buckets->len;
    for (uint32_t page = 0; page < PAGES; page++) {
        for (uint32_t i = 0; row->pages[page] != 0 && i < PAGE_BUCKETS; i++) {
            uint64_t weight = g_array_index(sum->pages, struct bucket_page, row->pages[page]).weights[i];
            if (weight == 0)
                continue;
            g_array_append_vals(buckets, &(uint32_t){page * PAGE_BUCKETS + i}, 1);
            blob_put_varint(weights, weight);
        }
    }
    return buckets->len - before;
}

bool latency_sum_take(struct latency_sum *sum, struct arena *arena, struct latencies *out)
{
    size_t count = sum->rows.paths->len;
    const uint32_t *paths = path_rows_sorted_paths(&sum->rows, arena);
    uint32_t *bucket_counts = ARENA_NEW(arena, uint32_t, count);
    GArray *buckets = arena_array(arena, sizeof(uint32_t));
    GString *timed = arena_string(arena), *max_ns = arena_string(arena), *weights = arena_string(arena);
    for (size_t i = 0; i < count; i++) {
        const struct latency_row *row = row_of(sum, paths[i]);
        blob_put_varint(timed, row->timed);
        blob_put_varint(max_ns, row->max_ns);
        bucket_counts[i] = put_histogram(sum, row, buckets, weights);
    }
    *out = (struct latencies){.count = count,
                              .bucket_total = buckets->len,
                              .path = paths,
                              .bucket_count = bucket_counts,
                              .bucket = (const uint32_t *)buckets->data,
                              .timed = cursor_over(timed->str, timed->len),
                              .max_ns = cursor_over(max_ns->str, max_ns->len),
                              .weight = cursor_over(weights->str, weights->len)};
    path_rows_clear(&sum->rows);
    g_array_set_size(sum->pages, 1);
    return !sum->overflowed;
}
