#include "store/sqlite/page.h"

#include <stddef.h>
#include <string.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "store/damage.h"

/* From "Database File Format", section 1.3. */
#define HEADER_RESERVED_BYTES 20

/* The fields of the header that have no checksum. Any copy by SQLite changes its counters and version
 * numbers, and the format must be readable by a version that would not know the checksum. */
static const uint8_t unchecked_fields[] = {24, 40, 60, 92, 96};

/* The log's checksum, from section 4.2. It is linear: two trailers that add the same to a sum of zero add the
 * same to any. */
struct log_sum {
    uint32_t first, second;
};

static struct log_sum log_sum_of(const struct page_trailer *trailer, size_t size_bytes)
{
    uint32_t words[sizeof *trailer / sizeof(uint32_t)];
    memcpy(words, trailer, sizeof words);
    struct log_sum sum = {0};
    for (size_t i = 0; i < size_bytes / sizeof *words; i += 2) {
        sum.first += words[i] + sum.second;
        sum.second += words[i + 1] + sum.first;
    }
    return sum;
}

/* The trailer that a page should have in place of `replaced`. */
static struct page_trailer trailer_for(const struct page *page, uint32_t number, struct page_trailer replaced)
{
    struct page first;
    if (number == 1) {
        page = memcpy(&first, page, sizeof first);
        for (size_t i = 0; i < sizeof unchecked_fields; i++)
            memset((char *)&first + unchecked_fields[i], 0, sizeof(uint32_t));
    }
    struct page_trailer trailer = {.digest = XXH3_64bits(page->body, sizeof page->body) ^ number};
    for (size_t i = 0; i < G_N_ELEMENTS(page->body); i++)
        trailer.parity ^= page->body[i];

    struct log_sum wanted = log_sum_of(&replaced, sizeof replaced),
                   so_far = log_sum_of(&trailer, offsetof(struct page_trailer, balance));
    trailer.balance[0] = wanted.first - so_far.first - so_far.second;
    trailer.balance[1] = wanted.second - so_far.second - wanted.first;
    return trailer;
}

void page_seal(struct page *page, uint32_t number)
{
    page->trailer = trailer_for(page, number, page->trailer);
}

/* Tries each word as the one that has changed. */
static bool restore_word(struct page *page, uint32_t number, uint64_t change, uint64_t digest)
{
    for (size_t i = 0; change != 0 && i < G_N_ELEMENTS(page->body); i++) {
        page->body[i] ^= change;
        if (trailer_for(page, number, page->trailer).digest == digest)
            return true;
        page->body[i] ^= change;
    }
    return false;
}

enum page_state page_unseal(struct page *page, uint32_t number)
{
    struct page_trailer stored = page->trailer;
    page->trailer = (struct page_trailer){0};
    struct page_trailer found = trailer_for(page, number, page->trailer);
    if (memcmp(&found, &stored, sizeof found) == 0)
        return PAGE_INTACT;
    /* The balance is computed from the digest, so if either of them matches, the body is right. */
    bool is_right = found.digest == stored.digest ||
                    memcmp(found.balance, stored.balance, sizeof found.balance) == 0 ||
                    restore_word(page, number, found.parity ^ stored.parity, stored.digest);
    return is_right ? PAGE_CORRECTED : PAGE_LOST;
}

void page_report(enum page_state state, uint32_t number)
{
    if (state != PAGE_INTACT)
        damage_note("page %u fails its checksum%s", number,
                    state == PAGE_CORRECTED ? ", by so little that it is still read right" : "");
}

bool file_has_checksums(int fd)
{
    struct page first = {0};
    if (pread(fd, &first, sizeof first, 0) == 0)
        return true;
    bool looks_sealed =
        ((const uint8_t *)&first)[HEADER_RESERVED_BYTES] == sizeof first.trailer && first.trailer.digest != 0;
    return looks_sealed || page_unseal(&first, 1) != PAGE_LOST;
}
