#include "rollup/sums.h"

#include <string.h>

#include "merge/bounded_count.h"

/* Values such as ids never repeat. So once there are this many more, the rare ones are dropped. */
#define PRUNING_PERIOD 100000

/* A site's name follows it in a key. */
struct place_key {
    uint32_t kind, path, location;
};

struct merged_summary {
    amount total, floor;
    uint64_t weights[SIZE_BUCKETS]; /* They add up to no more than the total. */
};

/* A value's key is its summary's number, and then its text or the bytes of its number. */
struct counted_value {
    struct bounded_count counter;
    uint32_t summary, value;
    amount count; /* Set for sorting. */
};

static void start(struct value_sum *sum)
{
    sum->places = intern_table_create(&sum->arena);
    sum->values = intern_table_create(&sum->arena);
    sum->summaries = arena_array(&sum->arena, sizeof(struct merged_summary));
    sum->counters = arena_array(&sum->arena, sizeof(struct counted_value));
    sum->key = arena_string(&sum->arena);
}

static uint32_t intern_pair(struct value_sum *sum, struct intern_table *table, const void *head,
                            size_t head_size, const void *tail, size_t tail_size)
{
    g_string_append_len(g_string_truncate(sum->key, 0), head, (gssize)head_size);
    g_string_append_len(sum->key, tail, (gssize)tail_size);
    return intern(table, sum->key->str, sum->key->len);
}

static uint32_t find_value(struct value_sum *sum, uint32_t place, const struct value_summary *summary,
                           size_t row, struct renumbering numbers)
{
    if (summary->kind == VALUE_TEXT)
        return intern_pair(sum, sum->values, &place, sizeof place, summary->text[row],
                           strlen(summary->text[row]));
    int64_t number = summary->number[row];
    number = summary->kind == VALUE_TARGET ? renumbered(numbers.frames, number) : number;
    return intern_pair(sum, sum->values, &place, sizeof place, &number, sizeof number);
}

static void add_summary(struct value_sum *sum, const struct value_summary *summary,
                        struct renumbering numbers)
{
    if (!sum->places)
        start(sum);
    struct place_key key = {summary->kind, renumbered(numbers.paths, summary->path),
                            summary->location ? renumbered(numbers.frames, summary->location - 1) + 1 : 0};
    uint32_t place = intern_pair(sum, sum->places, &key, sizeof key, summary->site, strlen(summary->site));
    if (place == sum->summaries->len)
        g_array_set_size(sum->summaries, place + 1);
    struct merged_summary *merged = &g_array_index(sum->summaries, struct merged_summary, place);
    merged->total += summary->total;
    merged->floor += summary->floor;
    for (size_t i = 0; i < summary->bucket_count; i++)
        merged->weights[summary->bucket[i]] += summary->weight[i];
    sum->overflowed |= MAX(merged->total, merged->floor) > UINT64_MAX;

    sum->added++;
    for (size_t i = 0; i < summary->listed; i++) {
        uint32_t value = find_value(sum, place, summary, i, numbers);
        if (value == sum->counters->len)
            g_array_append_vals(sum->counters, &(struct counted_value){.summary = place, .value = value}, 1);
        bounded_count_add(&g_array_index(sum->counters, struct counted_value, value).counter, summary, i,
                          sum->added);
    }
}

static void prune(struct value_sum *sum)
{
    SCOPED_ARENA(arena);
    struct series kept;
    if (!value_sum_take(sum, &arena, &kept))
        return;
    for (size_t i = 0; i < kept.value_count; i++)
        add_summary(sum, &kept.values[i], (struct renumbering){0});
    sum->kept = sum->counters->len;
}

void value_sum_add(struct value_sum *sum, const struct series *series, struct renumbering numbers)
{
    for (size_t i = 0; i < series->value_count; i++)
        add_summary(sum, &series->values[i], numbers);
    if (sum->places && sum->counters->len > 2 * sum->kept + PRUNING_PERIOD)
        prune(sum);
}

/* By summary, and then largest first. */
static int compare_counters(const void *left, const void *right)
{
    const struct counted_value *a = left, *b = right;
    int order = amount_descending(b->summary, a->summary);
    order = order ? order : amount_descending(a->count, b->count);
    return order ? order : amount_descending(a->counter.certain, b->counter.certain);
}

static void list_values(const struct value_sum *sum, struct arena *arena,
                        const struct counted_value *counters, struct value_summary *out)
{
    int64_t *numbers = ARENA_NEW(arena, int64_t, out->listed);
    const char **texts = ARENA_NEW(arena, const char *, out->listed);
    uint64_t *counts = ARENA_NEW(arena, uint64_t, out->listed),
             *errors = ARENA_NEW(arena, uint64_t, out->listed);
    for (size_t i = 0; i < out->listed; i++) {
        const char *value = intern_get(sum->values, counters[i].value).bytes + sizeof(uint32_t);
        if (out->kind == VALUE_TEXT)
            texts[i] = arena_text(arena, value);
        else
            memcpy(&numbers[i], value, sizeof *numbers);
        counts[i] = counters[i].count;
        errors[i] = counters[i].count - counters[i].counter.certain;
    }
    out->number = numbers;
    out->text = texts;
    out->count = counts;
    out->error = errors;
}

static void list_buckets(const struct merged_summary *merged, struct arena *arena, struct value_summary *out)
{
    uint32_t *buckets = ARENA_NEW(arena, uint32_t, SIZE_BUCKETS);
    uint64_t *weights = ARENA_NEW(arena, uint64_t, SIZE_BUCKETS);
    for (uint32_t bucket = 0; bucket < SIZE_BUCKETS; bucket++) {
        buckets[out->bucket_count] = bucket;
        weights[out->bucket_count] = merged->weights[bucket];
        out->bucket_count += merged->weights[bucket] != 0;
    }
    out->bucket = buckets;
    out->weight = weights;
}

static struct value_summary finish_summary(const struct value_sum *sum, struct arena *arena, uint32_t place,
                                           const struct counted_value *counters, size_t count)
{
    const struct merged_summary *merged = &g_array_index(sum->summaries, struct merged_summary, place);
    const char *bytes = intern_get(sum->places, place).bytes;
    struct place_key key;
    memcpy(&key, bytes, sizeof key);
    struct value_summary summary = {.site = arena_text(arena, bytes + sizeof key),
                                    .kind = (enum value_kind)key.kind,
                                    .path = key.path,
                                    .location = key.location,
                                    .total = merged->total,
                                    .floor = merged->floor,
                                    .listed = MIN(count, MAX_ROLLED_VALUES)};
    if (count > summary.listed)
        summary.floor = MAX(merged->floor, counters[summary.listed].count);
    list_values(sum, arena, counters, &summary);
    list_buckets(merged, arena, &summary);
    return summary;
}

bool value_sum_take(struct value_sum *sum, struct arena *arena, struct series *out)
{
    if (!sum->places)
        start(sum);
    struct counted_value *counters = (struct counted_value *)sum->counters->data;
    for (size_t i = 0; i < sum->counters->len; i++) {
        const struct merged_summary *merged =
            &g_array_index(sum->summaries, struct merged_summary, counters[i].summary);
        counters[i].count = bounded_count_most(&counters[i].counter, merged->floor, merged->total);
    }
    g_array_sort(sum->counters, compare_counters);

    struct value_summary *summaries = ARENA_NEW(arena, struct value_summary, sum->summaries->len);
    for (uint32_t place = 0, first = 0, end = 0; place < sum->summaries->len; place++, first = end) {
        while (end < sum->counters->len && counters[end].summary == place)
            end++;
        summaries[place] =
            finish_summary(sum, arena, place, end > first ? &counters[first] : NULL, end - first);
    }
    out->value_count = sum->summaries->len;
    out->values = summaries;
    arena_clear(&sum->arena);
    *sum = (struct value_sum){.overflowed = sum->overflowed};
    return !sum->overflowed;
}
