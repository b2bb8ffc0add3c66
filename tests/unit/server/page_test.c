#include <glib.h>
#include <string.h>

#include "store/sqlite/page.h"
#include "unit.h"

static struct page random_page(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    struct page page = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(page.body); i++)
        page.body[i] = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    return page;
}

START_TEST(any_flipped_bit_is_found_and_corrected)
{
    const struct page plain = random_page();
    struct page sealed = plain;
    page_seal(&sealed, 5);
    for (size_t byte = 0; byte < sizeof sealed; byte++) {
        struct page page = sealed;
        ((uint8_t *)&page)[byte] ^= 1U << byte % 8;
        ck_assert_int_eq(page_unseal(&page, 5), PAGE_CORRECTED);
        ck_assert_mem_eq(&page, &plain, sizeof page);
    }
    ck_assert_int_eq(page_unseal(&sealed, 5), PAGE_INTACT);
}
END_TEST

START_TEST(more_damage_loses_the_page)
{
    struct page sealed = random_page();
    page_seal(&sealed, 5);
    struct page misplaced = sealed, twice = sealed, cancelling = sealed, cut = sealed, zeroed = {0};
    twice.body[1] ^= 1;
    twice.body[2] ^= 2;
    cancelling.body[1] ^= 1;
    cancelling.body[2] ^= 1;
    memset((char *)&cut + PAGE_BYTES - 512, 0, 512);
    ck_assert_int_eq(page_unseal(&misplaced, 6), PAGE_LOST);
    ck_assert_int_eq(page_unseal(&twice, 5), PAGE_LOST);
    ck_assert_int_eq(page_unseal(&cancelling, 5), PAGE_LOST);
    ck_assert_int_eq(page_unseal(&cut, 5), PAGE_LOST);
    ck_assert_int_eq(page_unseal(&zeroed, 5), PAGE_LOST);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("page");
    TCase *tests = tcase_create("page");
    tcase_add_test(tests, any_flipped_bit_is_found_and_corrected);
    tcase_add_test(tests, more_damage_loses_the_page);
    suite_add_tcase(suite, tests);
    return suite;
}
