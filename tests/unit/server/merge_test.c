/* Merges of random profiles, against sums over their stacks as text. Each function's name is one letter. */
#include "merge/merge.h"

#include "merge/reshape.h"
#include "merge/top.h"
#include "profile/builder.h"
#include "unit.h"

#define SEEDS 40
#define FUNCTIONS 5
#define MOST_DEPTH 7

struct sample {
    char stack[MOST_DEPTH + 1];
    amount value, calls;
};

static struct arena arena;
static GArray *samples;
static struct merge *merge;

static void add_random_profile(GRand *dice, int64_t stacks_id)
{
    struct builder *builder = builder_create(&arena);
    uint32_t series = builder_series(builder, (struct labels){0}),
             cpu = builder_metric(builder, &(struct metric){.name = "cpu", .unit = "ns"}),
             calls = builder_metric(builder, &(struct metric){.name = "calls", .unit = "count"});
    for (int left = g_rand_int_range(dice, 1, 40); left > 0; left--) {
        /* Together they pass 64 bits. */
        struct sample sample = {.value = (amount)g_rand_int_range(dice, 1, 1000) << 56,
                                .calls = g_rand_int(dice)};
        uint32_t path = 0;
        for (int depth = g_rand_int_range(dice, 1, MOST_DEPTH + 1), i = 0; i < depth; i++) {
            sample.stack[i] = (char)g_rand_int_range(dice, 'a', 'a' + FUNCTIONS);
            struct frame frame = {.kind = FRAME_COUNTED,
                                  .symbol = builder_text(builder, &sample.stack[i], 1)};
            path = builder_path(builder, path, builder_frame(builder, &frame));
        }
        builder_add(builder, series, cpu, path, sample.value);
        builder_add(builder, series, calls, path, sample.calls);
        g_array_append_val(samples, sample);
    }
    struct profile profile = {0};
    ck_assert(builder_finish(builder, &profile, NULL));
    struct stacks stacks = *profile.stacks;
    stacks.id = stacks_id;
    profile.stacks = &stacks;
    merge_add_profile(merge, &profile);
}

/* Each profile numbers its frames and paths in its own way. */
static void merge_random_profiles(int seed)
{
    GRand *dice = arena_own(&arena, g_rand_new_with_seed(seed), (GDestroyNotify)g_rand_free);
    samples = arena_array(&arena, sizeof(struct sample));
    merge = merge_create(&arena, frames_create(&arena, NULL), NO_FUNCTION, "cpu");
    for (int id = g_rand_int_range(dice, 1, 6); id > 0; id--)
        add_random_profile(dice, id);
    merge_finish(merge);
}

static void clear(void)
{
    arena_clear(&arena);
}

/* Over the samples whose stacks match a pattern with * in it. */
static struct sample sum_of(const char *pattern)
{
    struct sample sum = {0};
    for (size_t i = 0; i < samples->len; i++) {
        const struct sample *sample = &g_array_index(samples, struct sample, i);
        if (g_pattern_match_simple(pattern, sample->stack)) {
            sum.value += sample->value;
            sum.calls += sample->calls;
        }
    }
    return sum;
}

static char *stack_of(const struct tree *tree, uint32_t node)
{
    GString *stack = arena_string(&arena);
    for (; node > 0; node = tree->nodes[node].parent)
        g_string_prepend(stack, function_name(tree->functions, tree->nodes[node].function));
    return stack->str;
}

static void check_functions(const struct tree *tree)
{
    const GArray *rows = top_rank(&arena, tree, TOP_BY_TOTAL, NULL).rows;
    amount selves = 0;
    for (size_t i = 0; i < rows->len; i++) {
        const struct function_sums *row = &g_array_index(rows, struct function_sums, i);
        const char *name = function_name(tree->functions, row->function);
        struct sample own = sum_of(arena_printf(&arena, "*%s", name));
        ck_assert(row->self == own.value && row->calls.count == own.calls);
        ck_assert(row->total == sum_of(arena_printf(&arena, "*%s*", name)).value);
        ck_assert(i == 0 || row->total <= row[-1].total);
        selves += row->self;
    }
    ck_assert(selves == sum_of("*").value);
}

static struct tree reshaped(void (*reshape)(const struct merge *, struct merge *, uint32_t *))
{
    struct merge *into = merge_create(&arena, merge->frames, NO_FUNCTION, "cpu");
    reshape(merge, into, ARENA_NEW(&arena, uint32_t, merge->paths->count));
    return tree_build(into, 0, ALL_NODES);
}

START_TEST(each_node_has_the_sums_of_its_stack)
{
    merge_random_profiles(_i);
    struct tree tree = tree_build(merge, 0, ALL_NODES);
    for (uint32_t i = 0; i < tree.count; i++) {
        const char *stack = stack_of(&tree, i);
        ck_assert(tree.nodes[i].self == sum_of(stack).value);
        ck_assert(tree.nodes[i].calls.count == sum_of(stack).calls);
        ck_assert(tree.nodes[i].total == sum_of(arena_printf(&arena, "%s*", stack)).value);
        ck_assert_msg(i == 0 || strcmp(stack_of(&tree, i - 1), stack) < 0, "%s is out of order", stack);
    }
}
END_TEST

START_TEST(a_function_counts_once_however_often_it_recurs)
{
    merge_random_profiles(_i);
    struct tree tree = tree_build(merge, 0, ALL_NODES);
    check_functions(&tree);
}
END_TEST

START_TEST(folding_recursion_keeps_the_sums_of_each_function)
{
    merge_random_profiles(_i);
    struct tree tree = reshaped(reshape_fold_recursion);
    check_functions(&tree);
    for (size_t i = 1; i < tree.count; i++)
        ck_assert_uint_ne(tree.nodes[i].function, tree.nodes[tree.nodes[i].parent].function);
}
END_TEST

START_TEST(inverting_reverses_each_stack)
{
    merge_random_profiles(_i);
    struct tree tree = reshaped(reshape_invert);
    for (uint32_t i = 0; i < tree.count; i++)
        ck_assert(tree.nodes[i].total ==
                  sum_of(arena_printf(&arena, "*%s", g_strreverse(stack_of(&tree, i)))).value);
}
END_TEST

START_TEST(pruning_keeps_the_largest_nodes_with_their_true_totals)
{
    merge_random_profiles(_i);
    size_t wanted = 1 + _i % 20;
    struct tree whole = tree_build(merge, 0, ALL_NODES), part = tree_build(merge, 0, wanted);
    struct pruned_tree pruned = tree_prune(&arena, &part, wanted);
    ck_assert_uint_eq(pruned.count, MIN(wanted, whole.count));
    ck_assert_uint_eq(pruned.count + pruned.left_out, whole.count);

    amount least = whole.nodes[0].total;
    bool *is_kept = ARENA_NEW(&arena, bool, merge->paths->count);
    for (size_t i = 0; i < pruned.count; i++) {
        const struct node *node = &part.nodes[pruned.kept[i]];
        ck_assert(node->total == sum_of(arena_printf(&arena, "%s*", stack_of(&part, pruned.kept[i]))).value);
        is_kept[node->path] = true;
        ck_assert(is_kept[part.nodes[node->parent].path]);
        least = MIN(least, node->total);
    }
    for (size_t i = 0; i < whole.count; i++)
        ck_assert(is_kept[whole.nodes[i].path] || whole.nodes[i].total <= least);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("merge");
    TCase *tests = tcase_create("merge");
    tcase_add_checked_fixture(tests, NULL, clear);
    tcase_add_loop_test(tests, each_node_has_the_sums_of_its_stack, 0, SEEDS);
    tcase_add_loop_test(tests, a_function_counts_once_however_often_it_recurs, 0, SEEDS);
    tcase_add_loop_test(tests, folding_recursion_keeps_the_sums_of_each_function, 0, SEEDS);
    tcase_add_loop_test(tests, inverting_reverses_each_stack, 0, SEEDS);
    tcase_add_loop_test(tests, pruning_keeps_the_largest_nodes_with_their_true_totals, 0, SEEDS);
    suite_add_tcase(suite, tests);
    return suite;
}
