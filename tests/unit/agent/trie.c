#include "record/trie.h"

#include "record/this_process.h"
#include "unit.h"

static struct node *call(struct trie *trie, struct node *parent, uintptr_t id)
{
    return trie_child(trie, parent, &(struct site){.pc = 16 * id + 5, .id = id, .kind = SITE_FUNCTION},
                      PRIORITY_PATH);
}

START_TEST(every_child_is_found_again_and_most_at_once)
{
    enum {
        CHILDREN = 3000
    };
    static struct node *children[CHILDREN];
    memory_budget_set(64 * MIB);
    struct trie *trie = trie_create(&private_pool);
    for (uintptr_t i = 0; i < CHILDREN; i++)
        children[i] = call(trie, trie->root, 1 + i * i);

    unsigned guessed = 0, listed = 0;
    for (uintptr_t i = 0; i < CHILDREN; i++) {
        ck_assert(children[i]->id == 1 + i * i && children[i] == call(trie, trie->root, 1 + i * i));
        guessed += node_guess_child(trie->root, children[i]->pc) == children[i];
    }
    for (struct node *node = trie->truncated->next; node; node = node->next)
        ck_assert_ptr_eq(node, children[listed++]);
    ck_assert_uint_eq(listed, CHILDREN);
    ck_assert_uint_gt(guessed, CHILDREN * 9 / 10);
    trie_destroy(trie);
}
END_TEST

/* What top and callers are worked out from: the last two functions, and the set of all of them. */
START_TEST(folding_keeps_the_caller_and_the_functions_on_the_path)
{
    memory_budget_set(256 * MIB);
    struct trie *trie = trie_create(&private_pool);
    uint64_t random = (uint64_t)_i;
    unsigned functions = 1 + (unsigned)_i, on_true_path = 0, deepest = 0;
    struct node *node = trie->root;
    for (unsigned step = 0; step < 5000; step++) {
        /* One function turns up only late, deep in the recursion. */
        uintptr_t caller = node->id, id = step == 2500 ? 20 : 1 + random_next(&random) % functions;
        node = call(trie, node, id);
        on_true_path |= 1U << id;

        unsigned on_path = 0, depth = 0;
        for (const struct node *at = node; at != trie->root; at = at->parent, depth++)
            on_path |= 1U << at->id;
        ck_assert(node->id == id && node->parent->id == caller && on_path == on_true_path);
        deepest = MAX(deepest, depth);
    }
    ck_assert_uint_lt(deepest, 200);
    trie_destroy(trie);
}
END_TEST

START_TEST(a_full_trie_keeps_functions_apart_then_recovers)
{
    memory_budget_set(MIB);
    struct trie *trie = trie_create(&private_pool);
    struct node *parent = call(trie, trie->root, 1), *node;
    uintptr_t id = 2;
    while ((node = call(trie, parent, id))->parent == parent)
        id++;
    ck_assert(node->parent == trie->truncated && node->id == id && arena_take_refusal(trie->arena));
    ck_assert_ptr_eq(call(trie, call(trie, node, 1), id), node);
    ck_assert_uint_le(arena_bytes(trie->arena), MIB / 2);

    while (call(trie, parent, id) != trie->truncated)
        id++;
    ck_assert_uint_le(arena_bytes(trie->arena), MIB);
    struct trie *newcomer = trie_create(&private_pool);
    ck_assert_ptr_nonnull(newcomer);

    trie_destroy(trie);
    for (id = 1; id < 1000; id++)
        ck_assert_ptr_eq(call(newcomer, newcomer->root, id)->parent, newcomer->root);
    trie_destroy(newcomer);
}
END_TEST

START_TEST(a_path_too_deep_is_truncated)
{
    memory_budget_set(64 * MIB);
    struct trie *trie = trie_create(&private_pool);
    struct node *node = trie->root;
    for (uintptr_t id = 1; id <= TRIE_MAX_DEPTH; id++)
        node = call(trie, node, id);
    ck_assert(!trie_is_truncated(trie, node));
    ck_assert(trie_is_truncated(trie, call(trie, node, TRIE_MAX_DEPTH + 1)));
    trie_destroy(trie);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("trie");
    tcase_add_test(cases, every_child_is_found_again_and_most_at_once);
    tcase_add_loop_test(cases, folding_keeps_the_caller_and_the_functions_on_the_path, 0, 6);
    tcase_add_test(cases, a_full_trie_keeps_functions_apart_then_recovers);
    tcase_add_test(cases, a_path_too_deep_is_truncated);
    Suite *suite = suite_create("trie");
    suite_add_tcase(suite, cases);
    return suite;
}
