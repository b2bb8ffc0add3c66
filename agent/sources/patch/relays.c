#include "sources/patch/relays.h"

#include <unistd.h>

#include "sources/patch/claims.h"
#include "sources/patch/code_writer.h"

/* Each may be one of the host's 65,530 mappings. */
#define MOST_PAGES 16384

/* By address. */
static struct page {
    uintptr_t start;
    uintptr_t free_from; /* for a relay that may be anywhere in it */
} pages[MOST_PAGES];
static size_t page_count;

static uint8_t *take_in(struct page *page, uintptr_t low, uintptr_t high, size_t bytes)
{
    bool is_anywhere = low <= page->start;
    high = MIN(high, page->start + (size_t)getpagesize() - bytes + 1);
    for (uintptr_t at = is_anywhere ? page->free_from : low; at < high; at++) {
        if (!claims_add(at, bytes))
            continue;
        page->free_from = is_anywhere ? at + bytes : page->free_from;
        return (uint8_t *)at;
    }
    page->free_from = is_anywhere ? MAX(page->free_from, high) : page->free_from;
    return NULL;
}

static struct page *add_page(uintptr_t low, uintptr_t high)
{
    /* From the top of a wide range, where the ranges of the code that follows will find it too. */
    uintptr_t start = page_count < MOST_PAGES
                          ? (uintptr_t)code_map(low + (high - low) / 8 * 7, low, high, (size_t)getpagesize())
                          : 0;
    if (!start)
        return NULL;
    size_t at = page_count++;
    for (; at && pages[at - 1].start > start; at--)
        pages[at] = pages[at - 1];
    pages[at] = (struct page){start, start};
    return &pages[at];
}

uint8_t *relays_take(uintptr_t low, uintptr_t high, size_t bytes, bool may_map)
{
    if (low > INTPTR_MAX)
        return NULL;
    uint8_t *relay = NULL;
    size_t at = lower_bound(pages, page_count, sizeof *pages, low & ~((uintptr_t)getpagesize() - 1));
    for (; !relay && at < page_count && pages[at].start < high; at++)
        relay = take_in(&pages[at], low, high, bytes);
    struct page *page = relay || !may_map ? NULL : add_page(low, high);
    return page ? take_in(page, low, high, bytes) : relay;
}
