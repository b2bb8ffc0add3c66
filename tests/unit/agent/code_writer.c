#include "sources/patch/code_writer.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/maps.h"
#include "sources/patch/code_mappings.h"
#include "sources/patch/page_copies.h"
#include "unit.h"

enum {
    PAGES = 8
};

static const uint8_t original[4] = "text", changed[4] = "jump";
static uint8_t *code;

static size_t code_bytes(void)
{
    return PAGES * (size_t)getpagesize();
}

static uint8_t *page(size_t number)
{
    return code + number * (size_t)getpagesize();
}

static void map_code(void)
{
    FILE *file = tmpfile();
    ck_assert_int_eq(ftruncate(fileno(file), (off_t)code_bytes()), 0);
    for (off_t i = 0; i < PAGES; i++)
        ck_assert_int_eq(pwrite(fileno(file), original, sizeof original, i * getpagesize()), sizeof original);
    code = mmap(NULL, code_bytes(), PROT_CODE, MAP_PRIVATE, fileno(file), 0);
    ck_assert_ptr_ne(code, MAP_FAILED);
    fclose(file);
}

/* By the kernel's own account. */
static bool is_copy(const uint8_t *address)
{
    const uint64_t is_files = 1UL << 61;
    uint64_t entry = *(const volatile uint8_t *)address;
    int file = open("/proc/self/pagemap", O_RDONLY);
    off_t at = (off_t)((uintptr_t)address / (size_t)getpagesize() * sizeof entry);
    ck_assert_int_eq(pread(file, &entry, sizeof entry, at), sizeof entry);
    close(file);
    return !(entry & is_files);
}

static void write_code(uint8_t *at, const uint8_t bytes[4])
{
    ck_assert(code_open(at, sizeof original));
    code_replace(at, bytes, sizeof original);
}

static void switch_code(uint8_t *at, const uint8_t bytes[4])
{
    write_code(at, bytes);
    code_close();
}

START_TEST(a_copy_is_dropped_with_its_last_patch)
{
    const uint8_t zeros[4] = {0};
    code_drop_copies(true);
    switch_code(page(1), changed);
    switch_code(page(1) + 64, changed);
    switch_code(page(1), original);
    ck_assert(is_copy(page(1)) && page_copies_count() == 1);
    ck_assert_mem_eq(page(1) + 64, changed, sizeof changed);

    switch_code(page(1) + 64, zeros);
    ck_assert(!is_copy(page(1)) && page_copies_count() == 0);
    ck_assert_mem_eq(page(1), original, sizeof original);
}
END_TEST

START_TEST(the_hosts_own_change_is_kept)
{
    code_drop_copies(true);
    /* Before the patch, or while it is on. */
    if (_i)
        switch_code(page(1), changed);
    ck_assert_int_eq(mprotect(code, code_bytes(), PROT_READ | PROT_WRITE), 0);
    page(1)[100] = 7;
    ck_assert_int_eq(mprotect(code, code_bytes(), PROT_CODE), 0);
    switch_code(page(1), changed);
    switch_code(page(1), original);
    ck_assert_uint_eq(page(1)[100], 7);
}
END_TEST

START_TEST(code_that_has_been_moved_to_memory_with_no_file_is_kept)
{
    code_drop_copies(true);
    switch_code(page(1), changed);
    uint8_t *moved = mmap(NULL, code_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(moved, code, code_bytes());
    ck_assert_int_eq(mprotect(moved, code_bytes(), PROT_CODE), 0);
    ck_assert_ptr_eq(mremap(moved, code_bytes(), code_bytes(), MREMAP_MAYMOVE | MREMAP_FIXED, code), code);
    switch_code(page(1), original);
    ck_assert_mem_eq(page(1), original, sizeof original);
}
END_TEST

static void note_writable(void *pages, struct region region)
{
    for (size_t i = 0; i < PAGES; i++)
        if (region_contains(region, (uintptr_t)page(i)) && region.protection & PROT_WRITE)
            *(unsigned *)pages |= 1U << i;
}

static unsigned writable_pages(void)
{
    unsigned pages = 0;
    ck_assert_int_eq(maps_each(note_writable, &pages), 0);
    return pages;
}

START_TEST(near_pages_are_opened_together_unless_the_host_has_changed_one_between)
{
    const unsigned hosts = _i ? 1 << 3 : 0;
    switch_code(page(0), changed);
    if (hosts)
        ck_assert_int_eq(mprotect(page(3), 1, PROT_READ | PROT_WRITE), 0);
    code_expect_write((uintptr_t)page(1));
    code_expect_write((uintptr_t)page(5));
    write_code(page(1), changed);
    ck_assert_uint_eq(writable_pages(), hosts ? hosts | 1 << 1 : 0x3e);
    switch_code(page(5), changed);
    ck_assert_uint_eq(writable_pages(), hosts);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("code_writer");
    tcase_add_checked_fixture(cases, map_code, NULL);
    tcase_add_test(cases, a_copy_is_dropped_with_its_last_patch);
    tcase_add_loop_test(cases, the_hosts_own_change_is_kept, 0, 2);
    tcase_add_test(cases, code_that_has_been_moved_to_memory_with_no_file_is_kept);
    tcase_add_loop_test(cases, near_pages_are_opened_together_unless_the_host_has_changed_one_between, 0, 2);
    Suite *suite = suite_create("code_writer");
    suite_add_tcase(suite, cases);
    return suite;
}
