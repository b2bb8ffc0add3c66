#include "sources/patch/page_copies.h"

#include <linux/futex.h>
#include <unistd.h>

#include "base/kernel.h"
#include "sources/patch/code_mappings.h"

static struct copy {
    uintptr_t page;
    uint64_t files_hash;
    bool is_written; /* in this change */
} copies[512];
static uint32_t count;

static uint64_t hash_page(uintptr_t page)
{
    const volatile uint64_t *word = (const uint64_t *)page,
                            *end = word + (size_t)getpagesize() / sizeof *word;
    uint64_t hash = 0;
    for (; word < end; word++)
        hash = (hash ^ hash >> 32 ^ *word) * 0x9e3779b97f4a7c15;
    return hash;
}

/* The kernel refuses a shared futex in a read-only page unless that belongs to a file. */
static bool is_files_own(uintptr_t page)
{
    return KERNEL(futex, page, FUTEX_WAKE, 0) >= 0;
}

void page_copies_note(uintptr_t page)
{
    struct copy *copy = copies;
    while (copy < copies + count && copy->page != page)
        copy++;
    if (copy < copies + count)
        copy->is_written = true;
    else if (count < ARRAY_LEN(copies) && is_files_own(page))
        copies[count++] = (struct copy){page, hash_page(page), true};
}

/* Dropping a page that no file is behind would fill it with zeros. */
static bool drop(const struct copy *copy)
{
    struct code_mapping *mapping = code_mappings_find(copy->page);
    return mapping && hash_page(copy->page) == copy->files_hash && code_mapping_is_intact(mapping) &&
           KERNEL(madvise, copy->page, getpagesize(), MADV_DONTNEED) == 0;
}

void page_copies_drop(void)
{
    for (uint32_t i = count; i-- > 0;) {
        bool is_dropped = copies[i].is_written && drop(&copies[i]);
        copies[i].is_written = false;
        if (is_dropped)
            copies[i] = copies[--count];
    }
}

void page_copies_forget(uintptr_t start, uintptr_t end)
{
    for (uint32_t i = count; i-- > 0;)
        if (copies[i].page >= start && copies[i].page < end)
            copies[i] = copies[--count];
}

uint32_t page_copies_count(void)
{
    return count;
}
