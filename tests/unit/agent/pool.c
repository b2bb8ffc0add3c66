#include "base/pool.h"

#include <pthread.h>
#include <string.h>

#include "unit.h"

enum {
    THREADS = 4,
    HELD = 64,
    STEPS = 20000,
};

static struct pool pool;

static bool is_filled(const unsigned char *block, size_t bytes, unsigned char with)
{
    return block[0] == with && memcmp(block, block + 1, bytes - 1) == 0;
}

/* Each block is filled with its owner's mark, so one that is handed out twice shows. Returns NULL if none is.
 */
static void *churn(void *mark)
{
    uint64_t random = (uintptr_t)mark;
    unsigned char *blocks[HELD] = {0};
    size_t sizes[HELD] = {0};
    for (unsigned step = 0; step < STEPS; step++) {
        size_t i = random_next(&random) % HELD;
        if (blocks[i] && !is_filled(blocks[i], sizes[i], (unsigned char)(uintptr_t)mark))
            return "a block was overwritten";
        pool_free(&pool, blocks[i], sizes[i]);
        sizes[i] = 1 + random_next(&random) % (step % 100 ? 2 * KIB : 128 * KIB);
        if (!(blocks[i] = pool_alloc(&pool, sizes[i])) || !is_filled(blocks[i], sizes[i], 0))
            return "a new block was not zeroed";
        memset(blocks[i], (int)(uintptr_t)mark, sizes[i]);
    }
    return NULL;
}

START_TEST(threads_get_zeroed_blocks_of_their_own_and_reuse_them)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, (void *)(i + 1)), 0);
    for (size_t i = 0; i < THREADS; i++) {
        void *fault;
        pthread_join(threads[i], &fault);
        ck_assert_pstr_eq(fault, NULL);
    }
    ck_assert_uint_lt(pool.used_bytes, 8 * MIB);
    pool_unmap(&pool);
}
END_TEST

START_TEST(no_segment_is_mapped_past_the_limit)
{
    pool.limit_bytes = 4 * POOL_FIRST_BYTES;
    size_t count = 0;
    while (pool_alloc(&pool, 4 * KIB))
        count++;
    ck_assert_uint_eq(count * 4 * KIB, 3 * POOL_FIRST_BYTES);
    pool_unmap(&pool);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("pool");
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, threads_get_zeroed_blocks_of_their_own_and_reuse_them);
    tcase_add_test(cases, no_segment_is_mapped_past_the_limit);
    Suite *suite = suite_create("pool");
    suite_add_tcase(suite, cases);
    return suite;
}
