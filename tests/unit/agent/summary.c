#include "record/summary.h"

#include <stdio.h>
#include <stdlib.h>

#include "unit.h"

enum {
    VALUES = 3000,
    DRAWS = 20000
};

static struct summary *create(unsigned capacity, bool has_texts)
{
    return summary_init(malloc(summary_bytes(capacity, has_texts)), capacity, has_texts);
}

static uint64_t draw_uniform(uint64_t *random, unsigned step)
{
    (void)step;
    return random_next(random) % VALUES;
}

static uint64_t draw_skewed(uint64_t *random, unsigned step)
{
    (void)step;
    return VALUES / (1 + random_next(random) % VALUES) - 1;
}

static uint64_t draw_late_riser(uint64_t *random, unsigned step)
{
    return step > DRAWS * 9 / 10 ? 7 : draw_uniform(random, step);
}

static uint64_t draw_alternating(uint64_t *random, unsigned step)
{
    return step % 8 == 0 ? 1 + step / 8 % 2 : draw_uniform(random, step);
}

static const struct {
    const char *name;
    uint64_t (*draw)(uint64_t *random, unsigned step);
    unsigned parts, most_weight;
    bool has_texts;
} streams[] = {
    {"uniform", draw_uniform, 1, 1, false},
    {"skewed", draw_skewed, 1, 1, false},
    {"frequent only at the end", draw_late_riser, 1, 1, false},
    {"two that alternate", draw_alternating, 1, 1, false},
    {"weighted", draw_skewed, 1, 1000000, false},
    {"merged from many", draw_skewed, 40, 3, false},
    {"texts, merged", draw_late_riser, 7, 1, true},
    {"alternating, merged", draw_alternating, 5, 1, false},
};

static void check_bounds(const struct summary *summary, const uint64_t truth[VALUES], const char *name)
{
    bool is_listed[VALUES] = {0};
    for (unsigned i = 0; i < summary->size; i++) {
        uint64_t value = summary->entries[i].value;
        ck_assert_msg(summary->entries[i].seen <= truth[value] && truth[value] <= summary_count(summary, i),
                      "%s", name);
        ck_assert(!is_listed[value]);
        is_listed[value] = true;
        if (summary->has_texts)
            ck_assert_uint_eq(strtoull(summary_text(summary, i), NULL, 10), value);
    }

    uint64_t total = 0, histogram[SIZE_BUCKETS] = {0}, got[SIZE_BUCKETS];
    for (uint64_t value = 0; value < VALUES; value++) {
        ck_assert_msg(is_listed[value] || truth[value] <= summary->floor, "%s", name);
        unsigned bucket = 1;
        for (uint64_t rest = value; rest; rest /= 2)
            bucket++;
        histogram[bucket] += truth[value];
        total += truth[value];
    }
    ck_assert_uint_eq(summary->total, total);
    ck_assert_msg(summary->floor > 0 && summary->floor <= total / 25, "%s", name);
    if (!summary->has_texts) {
        summary_histogram(summary, got);
        ck_assert_mem_eq(got, histogram, sizeof got);
    }
}

START_TEST(bounds_hold)
{
    uint64_t random = (uint64_t)_i, truth[VALUES] = {0};
    struct summary *merged = create(SUMMARY_LARGE, streams[_i].has_texts);
    for (unsigned i = 0; i < streams[_i].parts; i++) {
        struct summary *part =
            create(i % 2 && !streams[_i].has_texts ? SUMMARY_WIDE : SUMMARY_LARGE, streams[_i].has_texts);
        for (unsigned step = 0; step < DRAWS; step++) {
            uint64_t value = streams[_i].draw(&random, step);
            uint64_t weight = 1 + random_next(&random) % streams[_i].most_weight;
            char text[24];
            snprintf(text, sizeof text, "%u", (unsigned)value);
            truth[value] += weight;
            if (!summary_add_quickly(part, value, weight) &&
                !summary_add(part, value, streams[_i].has_texts ? text : NULL, weight))
                ck_abort();
        }
        summary_merge(merged, part);
        free(part);
    }
    check_bounds(merged, truth, streams[_i].name);
    free(merged);
}
END_TEST

START_TEST(a_small_summary_refuses_rather_than_drops)
{
    struct summary *small = create(SUMMARY_SMALL, false), *other = create(SUMMARY_SMALL, false);
    for (uint64_t value = 0; value < SUMMARY_SMALL; value++)
        ck_assert(summary_add(small, value, NULL, 2));
    ck_assert(!summary_add(small, 99, NULL, 1));
    ck_assert_uint_eq(small->total, 2 * (uint64_t)SUMMARY_SMALL);

    ck_assert(summary_add(other, 1, NULL, 1) && summary_fits(small, other));
    ck_assert(summary_add(other, 99, NULL, 1) && !summary_fits(small, other));
    free(small);
    free(other);
}
END_TEST

START_TEST(unknown_values_widen_every_bound)
{
    struct summary *summary = create(SUMMARY_SMALL, false);
    ck_assert(summary_add(summary, 5, NULL, 10));
    summary_add_unknown(summary, 3);
    ck_assert(summary->total == 13 && summary->floor == 3);
    ck_assert(summary->entries[0].seen == 10 && summary_count(summary, 0) == 13);
    free(summary);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("summary");
    tcase_add_loop_test(cases, bounds_hold, 0, CASE_COUNT(streams));
    tcase_add_test(cases, a_small_summary_refuses_rather_than_drops);
    tcase_add_test(cases, unknown_values_widen_every_bound);
    Suite *suite = suite_create("summary");
    suite_add_tcase(suite, cases);
    return suite;
}
