#include "ingest/ingest.h"

#include <glib/gstdio.h>

#include "base/limits.h"
#include "base/memory.h"
#include "import/import.h"
#include "profile/builder.h"
#include "unit.h"

#define START_MS INT64_C(1700000000000)

static struct arena arena;
static struct store *store;
static struct debug_files *debug_files;
static const char *folder;

static void set_up(void)
{
    folder = arena_own(&arena, g_dir_make_tmp(NULL, NULL), g_free);
    ck_assert(store_open(arena_printf(&arena, "%s/test.db", folder), (struct store_limits){0}, &store, NULL));
    debug_files = debug_files_create(store, folder, NULL);
}

static void tear_down(void)
{
    debug_files_destroy(debug_files);
    store_close(store);
    g_unlink(arena_printf(&arena, "%s/test.db", folder));
    g_rmdir(folder);
    arena_clear(&arena);
}

/* Reads a file of `count` parts that are alike, start `gap_ms` apart, and have so many stacks each. */
static bool read_parts(size_t count, int64_t gap_ms, int stacks, struct import *out)
{
    *out =
        (struct import){.now_ms = START_MS + HOUR_MS, .warnings = arena_array(&arena, sizeof(const char *))};
    memset(out->digest, (int)count, sizeof out->digest);
    struct import_parts parts = {&arena, .first = out};
    for (size_t i = 0; i < count; i++) {
        if (!import_next_part(&parts, cursor_over("part", 4), NULL))
            return false;
        uint32_t metric = builder_metric(parts.builder, &(struct metric){.name = "cpu", .unit = "ns"}),
                 frame = builder_named_frame(parts.builder, "f", 1), path = 0;
        for (int k = 0; k < stacks; k++)
            builder_add(parts.builder, 0, metric, path = builder_path(parts.builder, path, frame), 1);
        parts.import->has_time = true;
        parts.import->profile.start_ms = START_MS + (int64_t)i * gap_ms;
        parts.import->profile.duration_ns = NS_PER_S;
        if (!builder_finish(parts.builder, &parts.import->profile, NULL))
            return false;
    }
    return true;
}

static struct import import_several(size_t count, int64_t gap_ms)
{
    struct import first;
    ck_assert(read_parts(count, gap_ms, 1, &first));
    return first;
}

static bool finish(struct import *import, int64_t from_ms)
{
    return import_finish(&arena, &(struct overrides){"shop", .from_ms = from_ms, .until_ms = TIME_MAX_MS},
                         import, NULL);
}

static void pass_on(void *queue, struct ingest_result result)
{
    g_async_queue_push(queue, g_memdup2(&result, sizeof result));
}

/* Of the import, and then of one more profile that fails unless `error` is NULL. */
static struct ingest_result ingest_and_wait(struct import import, GError *error)
{
    ck_assert(finish(&import, TIME_MIN_MS));
    g_autoptr(GAsyncQueue) queue = g_async_queue_new();
    struct ingest *ingest = ingest_begin(&arena, store, debug_files, pass_on, queue);
    ingest_add(ingest, &import);
    if (error)
        ingest_refuse(ingest, error);
    ingest_end(ingest);
    g_autofree struct ingest_result *result = g_async_queue_pop(queue);
    return *result;
}

static const int64_t gaps_ms[] = {0, MINUTE_MS};

START_TEST(each_profile_of_a_file_is_stored_once)
{
    struct ingest_result result = ingest_and_wait(import_several(3, gaps_ms[_i]), NULL);
    ck_assert(!result.error && !result.is_duplicate);
    ck_assert_int_eq(result.span.from_ms, START_MS);
    ck_assert_int_eq(result.span.until_ms, START_MS + 2 * gaps_ms[_i] + SECOND_MS);

    ck_assert(ingest_and_wait(import_several(3, gaps_ms[_i]), NULL).is_duplicate);
    ck_assert_uint_eq(store_get_stats(store).stored, 3);

    ck_assert(!ingest_and_wait(import_several(4, gaps_ms[_i]), NULL).is_duplicate);
    ck_assert_uint_eq(store_get_stats(store).stored, 4);
}
END_TEST

START_TEST(a_profile_that_fails_is_named_and_the_rest_are_stored)
{
    GError *bad = g_error_new(FAILURE_DOMAIN, FAILURE_PROFILE, "it is cut short");
    g_autoptr(GError) error = ingest_and_wait(import_several(2, MINUTE_MS), bad).error;
    ck_assert_str_eq(error->message, "2 of the 3 profiles are stored. Profile 3: it is cut short");
    ck_assert_int_eq(error->code, FAILURE_PROFILE);
    ck_assert_uint_eq(store_get_stats(store).stored, 2);
}
END_TEST

START_TEST(several_profiles_cannot_be_given_one_span)
{
    struct import one = import_several(1, 0), two = import_several(2, MINUTE_MS);
    ck_assert(finish(&one, START_MS));
    ck_assert(!finish(&two, START_MS));
}
END_TEST

START_TEST(too_many_profiles_are_refused)
{
    struct import import;
    ck_assert(read_parts(MAX_PROFILES, 1, 1, &import));
    ck_assert(!read_parts(MAX_PROFILES + 1, 1, 1, &import));
}
END_TEST

START_TEST(the_parts_of_a_file_share_the_limit_on_memory)
{
    struct import import;
    memory_set(16 * MIB);
    ck_assert(read_parts(1, 1, 10000, &import));
    ck_assert(!read_parts(100, 1, 10000, &import));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ingest");
    TCase *tests = tcase_create("ingest");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, each_profile_of_a_file_is_stored_once, 0, CASE_COUNT(gaps_ms));
    tcase_add_test(tests, a_profile_that_fails_is_named_and_the_rest_are_stored);
    tcase_add_test(tests, several_profiles_cannot_be_given_one_span);
    tcase_add_test(tests, too_many_profiles_are_refused);
    tcase_add_test(tests, the_parts_of_a_file_share_the_limit_on_memory);
    suite_add_tcase(suite, tests);
    return suite;
}
