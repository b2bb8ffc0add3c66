#include "merge/coverage.h"

#include "base/sort.h"

struct coverage coverage_create(struct arena *arena)
{
    return (struct coverage){arena_array(arena, sizeof(struct span)), arena_array(arena, sizeof(int64_t))};
}

/* False if the span starts before the other, or after its end. */
static bool absorb(struct span *into, struct span span)
{
    bool touches = span.from_ms >= into->from_ms && span.from_ms <= into->until_ms;
    if (touches)
        into->until_ms = MAX(into->until_ms, span.until_ms);
    return touches;
}

void coverage_add(struct coverage *coverage, struct span span)
{
    GArray *spans = coverage->spans;
    if (span.from_ms < span.until_ms &&
        (spans->len == 0 || !absorb(&g_array_index(spans, struct span, spans->len - 1), span)))
        g_array_append_val(spans, span);
}

void coverage_join(struct coverage *coverage)
{
    g_array_sort(coverage->spans, compare_int64);
    struct span *all = (struct span *)coverage->spans->data;
    size_t count = 0;
    for (size_t i = 0; i < coverage->spans->len; i++)
        if (count == 0 || !absorb(&all[count - 1], all[i]))
            all[count++] = all[i];
    g_array_set_size(coverage->spans, count);

    int64_t *before_ms = (int64_t *)g_array_set_size(coverage->before_ms, count)->data;
    for (size_t i = 1; i < count; i++)
        before_ms[i] = before_ms[i - 1] + all[i - 1].until_ms - all[i - 1].from_ms;
}

static int64_t covered_before(const struct coverage *coverage, int64_t time_ms)
{
    size_t count = count_up_to(coverage->spans, &(struct span){.from_ms = time_ms}, compare_int64);
    if (count == 0)
        return 0;
    struct span last = g_array_index(coverage->spans, struct span, count - 1);
    return g_array_index(coverage->before_ms, int64_t, count - 1) + MIN(time_ms, last.until_ms) -
           last.from_ms;
}

int64_t coverage_ms(const struct coverage *coverage, struct span within)
{
    return covered_before(coverage, within.until_ms) - covered_before(coverage, within.from_ms);
}
