#include "store/vector.h"

#include <string.h>

#include "base/sort.h"

/* A count, then each index as its difference from the one before. `renumber`, if set, maps them first. */
static void put_deltas(GString *out, const uint32_t *indexes, size_t count, const uint32_t *renumber)
{
    uint8_t *at = put_varint(blob_reserve(out, (1 + count) * VARINT_MAX_BYTES), count);
    int64_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t index = renumbered(renumber, indexes[i]);
        uint64_t delta = zigzag(index - previous);
        if (delta < 0x80)
            *at++ = (uint8_t)delta;
        else
            at = put_varint(at, delta);
        previous = index;
    }
    blob_commit(out, at);
}

static const uint32_t *take_deltas(struct cursor *blob, struct arena *arena, size_t end, size_t *count)
{
    *count = cursor_count_of(blob, sizeof(uint32_t) + sizeof(amount));
    uint32_t *indexes = arena_alloc(arena, *count * sizeof *indexes);
    uint64_t deltas[256], index = 0;
    for (size_t done = 0; done < *count;) {
        size_t wanted = MIN(*count - done, G_N_ELEMENTS(deltas)), read = cursor_varints(blob, deltas, wanted);
        for (size_t i = 0; i < read; i++) {
            index += deltas[i] >> 1 ^ -(deltas[i] & 1);
            blob->damaged |= index >= end;
            indexes[done++] = index;
        }
        blob->damaged |= read < wanted;
        if (blob->damaged)
            *count = 0;
    }
    return indexes;
}

static void put_numbers(GString *out, const uint64_t *numbers, size_t count)
{
    uint8_t *at = blob_reserve(out, count * VARINT_MAX_BYTES);
    for (size_t i = 0; i < count; i++)
        at = put_varint(at, numbers[i]);
    blob_commit(out, at);
}

static const uint64_t *take_numbers(struct cursor *blob, struct arena *arena, size_t count)
{
    uint64_t *numbers = arena_alloc(arena, count * sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = cursor_varint(blob);
    return numbers;
}

static void put_indexes(GString *out, const uint32_t *indexes, size_t count)
{
    uint8_t *at = blob_reserve(out, count * VARINT_MAX_BYTES);
    for (size_t i = 0; i < count; i++)
        at = put_varint(at, indexes[i]);
    blob_commit(out, at);
}

static const uint32_t *take_indexes(struct cursor *blob, struct arena *arena, size_t count, size_t end)
{
    uint32_t *indexes = arena_alloc(arena, count * sizeof *indexes);
    for (size_t i = 0; i < count; i++)
        indexes[i] = cursor_index(blob, end);
    return indexes;
}

struct cursor vector_compress(struct arena *arena, GString *buffer, int64_t content)
{
    struct cursor frame =
        blob_compress(arena, buffer, content >= CONTENT_LATENCIES ? BLOB_NUMBERS : BLOB_TEXT);
    g_string_truncate(buffer, 0);
    return frame;
}

void health_encode(const uint64_t health[HEALTH_COUNT], GString *out)
{
    put_numbers(out, health, HEALTH_COUNT);
}

bool health_decode(struct cursor blob, uint64_t health[HEALTH_COUNT])
{
    for (size_t i = 0; i < HEALTH_COUNT; i++)
        health[i] = blob.at < blob.end ? cursor_varint(&blob) : 0;
    return !blob.damaged;
}

/* The greatest number that divides every value. A sampler's are all multiples of its period, and take a byte
 * without it where they take four with it. */
static int64_t common_factor(const struct metric *metric)
{
    uint64_t factor = 0;
    for (size_t i = 0; i < metric->count && factor != 1; i++) {
        if (ABS(metric->value[i]) > INT64_MAX)
            return 1;
        for (uint64_t rest = ABS(metric->value[i]); rest != 0 && rest != factor;) {
            uint64_t next = factor % rest;
            factor = rest;
            rest = next;
        }
    }
    return (int64_t)MAX(factor, 1);
}

static void put_times(GString *out, const struct metric_times *times)
{
    blob_put_signed(out, times->period.from_ns);
    blob_put_signed(out, times->period.until_ns - times->period.from_ns);
    blob_put_varint(out, times->held_count);
    for (size_t i = 0; i < times->held_count; i++) {
        blob_put_varint(out, times->held[i].from_ms - (i > 0 ? times->held[i - 1].until_ms : 0));
        blob_put_varint(out, times->held[i].until_ms - times->held[i].from_ms);
    }
}

static const struct metric_times *take_times(struct cursor *blob, struct arena *arena)
{
    struct metric_times *times = ARENA_NEW(arena, struct metric_times, 1);
    times->period.from_ns = cursor_signed(blob);
    blob->damaged |=
        __builtin_add_overflow(times->period.from_ns, cursor_signed(blob), &times->period.until_ns);
    times->held_count = cursor_count(blob);
    struct span *held = ARENA_NEW(arena, struct span, times->held_count);
    int64_t at_ms = 0;
    for (size_t i = 0; i < times->held_count; i++) {
        held[i].from_ms = at_ms += (int64_t)cursor_index(blob, TIME_MAX_MS - at_ms);
        held[i].until_ms = at_ms += (int64_t)cursor_index(blob, TIME_MAX_MS - at_ms);
    }
    times->held = held;
    return times;
}

/* An agent lists paths in about the dictionary's order, so their differences take about a byte each. Other
 * profilers' rows are sorted first. Returns the order of the rows, or NULL if it is unchanged. */
static const uint32_t *put_paths(GString *out, struct arena *arena, const struct metric *metric,
                                 struct renumbering numbers)
{
    size_t start = out->len;
    put_deltas(out, metric->path, metric->count, numbers.paths);
    if (out->len - start <= VARINT_MAX_BYTES + metric->count * 3 / 2)
        return NULL;
    uint32_t *paths = arena_alloc(arena, metric->count * sizeof *paths);
    for (size_t i = 0; i < metric->count; i++)
        paths[i] = renumbered(numbers.paths, metric->path[i]);
    const uint32_t *order = sort_order(arena, paths, metric->count);
    put_deltas(g_string_truncate(out, start), order, metric->count, paths);
    return order;
}

/* A flag in a metric's decimals: a variance follows its total, and a column of them follows its values. */
#define HAS_VARIANCE 16

static void put_float(GString *out, float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    g_string_append_len(out, (const char *)&(uint32_t){GUINT32_TO_LE(bits)}, sizeof bits);
}

static float take_float(struct cursor *blob)
{
    uint32_t bits = (uint32_t)cursor_fixed(blob, sizeof bits);
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

void metric_encode(const struct metric *metric, struct renumbering numbers, GString *summary, GString *rows)
{
    int64_t factor = common_factor(metric);
    blob_put_varint(summary, metric->decimals | (metric->has_variance ? HAS_VARIANCE : 0));
    blob_put_signed(summary, metric->total);
    if (metric->has_variance)
        put_float(summary, metric->total_variance);
    if (factor != 1 || metric->times)
        blob_put_varint(summary, factor);
    if (metric->times)
        put_times(summary, metric->times);

    SCOPED_ARENA(arena);
    const uint32_t *order = put_paths(rows, &arena, metric, numbers);
    uint8_t *at = blob_reserve(rows, metric->count * AMOUNT_MAX_BYTES);
    for (size_t i = 0; i < metric->count; i++) {
        amount value = metric->value[renumbered(order, i)];
        at = put_signed(at, factor == 1 ? value : (int64_t)value / factor);
    }
    blob_commit(rows, at);
    for (size_t i = 0; metric->has_variance && i < metric->count; i++)
        put_float(rows, metric->variance[renumbered(order, i)]);
}

/* Comparing the total finds damage in a file that has no checksums. */
static bool take_rows(struct cursor blob, uint64_t factor, const struct stacks *stacks, struct arena *arena,
                      struct metric *out)
{
    out->path = take_deltas(&blob, arena, stacks->path_count, &out->count);
    amount *values = arena_alloc(arena, out->count * sizeof *values);
    unsigned __int128 total = 0;
    for (size_t i = 0, count = out->count; i < count; i++)
        total += values[i] = (amount)((unsigned __int128)cursor_signed(&blob) * factor);
    out->value = values;
    float *variances = out->has_variance ? arena_alloc(arena, out->count * sizeof *variances) : NULL;
    for (size_t i = 0; variances && i < out->count; i++)
        variances[i] = take_float(&blob);
    out->variance = variances;
    return !blob.damaged && (amount)total == out->total;
}

bool metric_decode(struct cursor summary, const struct cursor *rows, const struct stacks *stacks,
                   struct arena *arena, struct metric *out)
{
    uint64_t head = cursor_index(&summary, HAS_VARIANCE + AMOUNT_MAX_DECIMALS + 1);
    out->decimals = head & ~HAS_VARIANCE;
    summary.damaged |= out->decimals > AMOUNT_MAX_DECIMALS;
    out->total = cursor_signed(&summary);
    out->has_variance = head & HAS_VARIANCE;
    out->total_variance = out->has_variance ? take_float(&summary) : 0;
    uint64_t factor = cursor_size(summary) > 0 ? cursor_varint(&summary) : 1;
    out->times = cursor_size(summary) > 0 ? take_times(&summary, arena) : NULL;
    return !summary.damaged && (!rows || take_rows(*rows, factor, stacks, arena, out));
}

bool metric_rescale(struct metric *metric, unsigned decimals)
{
    if (metric->decimals >= decimals)
        return metric->decimals == decimals;
    amount factor = amount_power_of_ten(decimals - metric->decimals);
    amount *values = (amount *)metric->value; /* The decoder's own array. */
    for (size_t i = 0; i < metric->count; i++)
        values[i] *= factor;
    metric->total *= factor;
    metric->decimals = decimals;
    return true;
}

void latencies_encode(const struct latencies *latencies, struct renumbering numbers, GString *out)
{
    put_deltas(out, latencies->path, latencies->count, numbers.paths);
    put_indexes(out, latencies->bucket_count, latencies->count);
    put_deltas(out, latencies->bucket, latencies->bucket_total, NULL);
    blob_put_bytes(out, latencies->timed.at, cursor_size(latencies->timed));
    blob_put_bytes(out, latencies->max_ns.at, cursor_size(latencies->max_ns));
    blob_put_bytes(out, latencies->weight.at, cursor_size(latencies->weight));
}

bool latencies_decode(struct cursor blob, const struct stacks *stacks, struct arena *arena,
                      struct latencies *out)
{
    out->path = take_deltas(&blob, arena, stacks->path_count, &out->count);
    out->bucket_count = take_indexes(&blob, arena, out->count, UINT32_MAX);
    out->bucket = take_deltas(&blob, arena, LATENCY_BUCKETS, &out->bucket_total);
    out->timed = cursor_bytes(&blob);
    out->max_ns = cursor_bytes(&blob);
    out->weight = cursor_bytes(&blob);

    uint64_t claimed = 0;
    for (size_t i = 0; i < out->count; i++)
        claimed += out->bucket_count[i];
    return !blob.damaged && claimed == out->bucket_total;
}

/* A flag in a summary's kind: its location comes next. */
#define HAS_LOCATION 4

static void put_summary(GString *out, const struct value_summary *summary, struct renumbering numbers)
{
    blob_put_text(out, summary->site);
    blob_put_varint(out, summary->kind | (summary->location ? HAS_LOCATION : 0));
    if (summary->location)
        blob_put_varint(out, renumbered(numbers.frames, summary->location - 1));
    const uint64_t head[] = {renumbered(numbers.paths, summary->path), summary->total, summary->floor,
                             summary->listed};
    put_numbers(out, head, G_N_ELEMENTS(head));
    for (size_t i = 0; i < summary->listed; i++) {
        if (summary->kind == VALUE_TEXT)
            blob_put_text(out, summary->text[i]);
        else if (summary->kind == VALUE_TARGET)
            blob_put_varint(out, renumbered(numbers.frames, summary->number[i]));
        else
            blob_put_signed(out, summary->number[i]);
    }
    put_numbers(out, summary->count, summary->listed);
    put_numbers(out, summary->error, summary->listed);
    put_deltas(out, summary->bucket, summary->bucket_count, NULL);
    put_numbers(out, summary->weight, summary->bucket_count);
}

static void take_summary(struct cursor *blob, const struct stacks *stacks, struct arena *arena,
                         struct value_summary *out)
{
    out->site = cursor_text(blob);
    uint64_t kind = cursor_index(blob, HAS_LOCATION + VALUE_TEXT + 1);
    out->kind = (enum value_kind)(kind & ~HAS_LOCATION);
    blob->damaged |= out->kind > VALUE_TEXT;
    out->location = kind & HAS_LOCATION ? cursor_index(blob, stacks->frame_count) + 1 : 0;
    out->path = cursor_index(blob, stacks->path_count);
    out->total = cursor_varint(blob);
    out->floor = cursor_varint(blob);
    out->listed = cursor_count(blob);

    int64_t *numbers = ARENA_NEW(arena, int64_t, out->listed);
    const char **texts = ARENA_NEW(arena, const char *, out->listed);
    for (size_t i = 0; i < out->listed; i++) {
        if (out->kind == VALUE_TEXT)
            texts[i] = cursor_text(blob);
        else if (out->kind == VALUE_TARGET)
            numbers[i] = (int64_t)cursor_index(blob, stacks->frame_count);
        else
            numbers[i] = (int64_t)cursor_signed(blob);
    }
    out->number = numbers;
    out->text = texts;
    out->count = take_numbers(blob, arena, out->listed);
    out->error = take_numbers(blob, arena, out->listed);
    out->bucket = take_deltas(blob, arena, SIZE_BUCKETS, &out->bucket_count);
    out->weight = take_numbers(blob, arena, out->bucket_count);
}

void values_encode(const struct series *series, struct renumbering numbers, GString *out)
{
    blob_put_varint(out, series->value_count);
    for (size_t i = 0; i < series->value_count; i++)
        put_summary(out, &series->values[i], numbers);
}

bool values_decode(struct cursor blob, const struct stacks *stacks, struct arena *arena, struct series *out)
{
    out->value_count = cursor_count(&blob);
    struct value_summary *values = ARENA_NEW(arena, struct value_summary, out->value_count);
    for (size_t i = 0; i < out->value_count && !blob.damaged; i++)
        take_summary(&blob, stacks, arena, &values[i]);
    out->values = values;
    return !blob.damaged;
}
