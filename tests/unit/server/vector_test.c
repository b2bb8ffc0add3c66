/* The stored format: what it keeps that no query shows yet, and what it makes of damage. */
#include "store/vector.h"
#include "unit.h"

static const struct module modules[] = {{"/lib/a.so", (const uint8_t *)"\0\1\2", .build_id_size = 3}};
static const struct frame frames[] = {
    {FRAME_COUNTED, 1, "_Z1fv.cold", .offset = 0x1000},
    {FRAME_CODE, 1, "\xff", UINT64_MAX - 1, .pc_offset = UINT64_MAX},
};
static const struct path paths[] = {{0, 0}, {0, 1}, {1, 0}};
static const struct stacks stacks = {0, 1, 2, 3, modules, frames, paths};

static const uint32_t rows[] = {2, 1, 2};
static const amount values[] = {-7, (amount)1 << 100, 0};
static const struct metric metric = {.total = ((amount)1 << 100) - 7,
                                     .count = 3,
                                     .path = rows,
                                     .value = values,
                                     .has_variance = true,
                                     .total_variance = 4.5F,
                                     .variance = (const float[]){0.5F, 4, 0}};

static struct cursor cursor_on(const GString *bytes)
{
    return cursor_over(bytes->str, bytes->len);
}

static struct dictionary *new_dictionary(struct arena *arena)
{
    return arena_own(arena, dictionary_create(), (GDestroyNotify)dictionary_destroy);
}

START_TEST(a_dictionary_keeps_whole_frames_and_grows_by_chunks)
{
    SCOPED_ARENA(arena);
    struct dictionary *dictionary = new_dictionary(&arena);
    struct dictionary_position position = {0};
    struct dictionary_reader reader;
    dictionary_reader_init(&reader, &arena, 1);

    const struct stacks first = {0, 1, 1, 2, modules, &frames[1], (const struct path[]){{0, 0}, {0, 0}}};
    const struct stacks *steps[] = {&first, &stacks};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        GString *chunk = arena_string(&arena);
        dictionary_add(dictionary, steps[i], &arena);
        ck_assert(dictionary_write_chunk(dictionary, &position, chunk));
        ck_assert(dictionary_reader_add(&reader, cursor_on(chunk)));
    }
    struct renumbering numbers = dictionary_add(dictionary, &stacks, &arena);
    ck_assert(!dictionary_write_chunk(dictionary, &position, arena_string(&arena)));

    const struct stacks *read = &reader.stacks;
    /* The frame that has an address refers to one more that has its name. */
    ck_assert(read->module_count == 1 && read->frame_count == 3 && read->path_count == 3);
    ck_assert_str_eq(read->modules->path, modules->path);
    ck_assert_uint_eq(read->modules->build_id_size, 3);
    ck_assert_mem_eq(read->modules->build_id, modules->build_id, 3);
    for (size_t i = 1; i < stacks.path_count; i++) {
        struct path path = read->paths[numbers.paths[i]];
        const struct frame *got = &read->frames[path.frame], *want = &frames[paths[i].frame];
        ck_assert_uint_eq(path.parent, numbers.paths[paths[i].parent]);
        ck_assert_str_eq(got->symbol, want->symbol);
        ck_assert(got->kind == want->kind && got->module == want->module);
        ck_assert(got->offset == want->offset && got->pc_offset == want->pc_offset);
    }
}
END_TEST

/* Encodes it, and decodes it over `over`. */
static bool round_trip(struct arena *arena, const struct metric *written, struct renumbering numbers,
                       const struct stacks *over, struct metric *read, size_t *row_bytes)
{
    GString *summary = arena_string(arena), *blob = arena_string(arena);
    metric_encode(written, numbers, summary, blob);
    *row_bytes = blob->len;
    struct cursor data = cursor_on(blob);
    return metric_decode(cursor_on(summary), &data, over, arena, read);
}

START_TEST(a_vector_keeps_signed_and_wide_values)
{
    SCOPED_ARENA(arena);
    struct renumbering numbers = {.paths = (const uint32_t[]){0, 2, 1}};
    struct metric read;
    size_t size;
    ck_assert(round_trip(&arena, &metric, numbers, &stacks, &read, &size));
    ck_assert_uint_eq(read.count, 3);
    ck_assert_mem_eq(read.path, ((const uint32_t[]){1, 2, 1}), sizeof rows);
    ck_assert_mem_eq(read.value, values, sizeof values);
    ck_assert_mem_eq(read.variance, metric.variance, 3 * sizeof(float));
    ck_assert_float_eq(read.total_variance, 4.5F);
    ck_assert_ptr_null(read.times);
    ck_assert(!round_trip(&arena, &metric, numbers, &(struct stacks){.path_count = 2}, &read, &size));
}
END_TEST

START_TEST(a_common_factor_is_stored_once_and_checked)
{
    SCOPED_ARENA(arena);
    const amount periods[] = {60000000, 0, -90000000};
    struct metric written = {.total = -30000000, .count = 3, .path = rows, .value = periods}, read;
    size_t size;
    ck_assert(round_trip(&arena, &written, (struct renumbering){0}, &stacks, &read, &size));
    ck_assert_mem_eq(read.value, periods, sizeof periods);
    ck_assert_uint_eq(size, 1 + 3 + 3);
    written.total++;
    ck_assert(!round_trip(&arena, &written, (struct renumbering){0}, &stacks, &read, &size));
}
END_TEST

enum kind {
    CHUNK,
    METRIC,
    LATENCIES,
    VALUES,
    KINDS,
};

static bool decodes(enum kind kind, const char *bytes, size_t size)
{
    SCOPED_ARENA(arena);
    /* A copy of the exact size, so that a sanitizer sees a read past it. */
    struct cursor blob = cursor_over(memcpy(arena_alloc(&arena, size), bytes, size), size);
    struct dictionary_reader reader;
    dictionary_reader_init(&reader, &arena, 1);
    GString *summary = arena_string(&arena);
    metric_encode(&metric, (struct renumbering){0}, summary, arena_string(&arena));
    return kind == CHUNK    ? dictionary_reader_add(&reader, blob)
           : kind == METRIC ? metric_decode(cursor_on(summary), &blob, &stacks, &arena, &(struct metric){0})
           : kind == LATENCIES ? latencies_decode(blob, &stacks, &arena, &(struct latencies){0})
                               : values_decode(blob, &stacks, &arena, &(struct series){0});
}

START_TEST(every_truncation_is_noticed)
{
    SCOPED_ARENA(arena);
    const uint64_t one[] = {1};
    const struct cursor packed = cursor_over("\x01", 1);
    const struct latencies latencies = {1, 1, &rows[0], &rows[1], &rows[0], packed, packed, packed};
    const struct value_summary summary = {.site = "s",
                                          .kind = VALUE_TEXT,
                                          .listed = 1,
                                          .text = (const char *[]){"x"},
                                          .count = one,
                                          .error = one};

    GString *blobs[KINDS];
    for (int kind = 0; kind < KINDS; kind++)
        blobs[kind] = arena_string(&arena);
    struct dictionary *dictionary = new_dictionary(&arena);
    struct renumbering numbers = dictionary_add(dictionary, &stacks, &arena);
    dictionary_write_chunk(dictionary, &(struct dictionary_position){0}, blobs[CHUNK]);
    metric_encode(&metric, numbers, arena_string(&arena), blobs[METRIC]);
    latencies_encode(&latencies, numbers, blobs[LATENCIES]);
    values_encode(&(struct series){.value_count = 1, .values = &summary}, numbers, blobs[VALUES]);

    for (int kind = 0; kind < KINDS; kind++)
        for (size_t size = 0; size <= blobs[kind]->len; size++)
            ck_assert_msg(decodes(kind, blobs[kind]->str, size) == (size == blobs[kind]->len),
                          "kind %d, %zu bytes", kind, size);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("vector");
    TCase *tests = tcase_create("vector");
    tcase_add_test(tests, a_dictionary_keeps_whole_frames_and_grows_by_chunks);
    tcase_add_test(tests, a_vector_keeps_signed_and_wide_values);
    tcase_add_test(tests, a_common_factor_is_stored_once_and_checked);
    tcase_add_test(tests, every_truncation_is_noticed);
    suite_add_tcase(suite, tests);
    return suite;
}
