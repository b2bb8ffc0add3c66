#include "record/summary.h"

#include <string.h>

#include "base/sanitizer.h"

#define INDEX_MASK ((1 << SUMMARY_INDEX_BITS) - 1)

_Static_assert(sizeof(struct summary) + SUMMARY_WIDE * sizeof(struct summary_entry) +
                       SIZE_BUCKETS * sizeof(uint64_t) <=
                   SUMMARY_MAX_BYTES,
               "texts take the most room");

static bool keeps_histogram(unsigned capacity, bool has_texts)
{
    return capacity != SUMMARY_SMALL && !has_texts;
}

size_t summary_bytes(unsigned capacity, bool has_texts)
{
    size_t entry_bytes = sizeof(struct summary_entry) + (has_texts ? SUMMARY_TEXT_BYTES : 0);
    size_t histogram_bytes = keeps_histogram(capacity, has_texts) ? SIZE_BUCKETS * sizeof(uint64_t) : 0;
    return sizeof(struct summary) + capacity * entry_bytes + histogram_bytes;
}

struct summary *summary_init(void *memory, unsigned capacity, bool has_texts)
{
    struct summary *summary = copy_unseen(memory, NULL, summary_bytes(capacity, has_texts));
    summary->capacity = (uint8_t)capacity;
    summary->has_texts = has_texts;
    return summary;
}

static char *text_at(const struct summary *summary, unsigned position)
{
    return (char *)&summary->entries[summary->capacity] + (size_t)position * SUMMARY_TEXT_BYTES;
}

const char *summary_text(const struct summary *summary, unsigned position)
{
    return summary->has_texts ? text_at(summary, position) : NULL;
}

/* A merge reads the entries and the histogram, and never the index. */
bool summary_is_valid(const struct summary *summary, bool has_texts)
{
    unsigned capacity = summary->capacity;
    bool is_valid =
        summary->has_texts == has_texts && summary->size <= capacity &&
        (capacity == SUMMARY_SMALL || capacity == SUMMARY_LARGE || (capacity == SUMMARY_WIDE && !has_texts));
    for (unsigned i = 0; is_valid && has_texts && i < summary->size; i++)
        is_valid = memchr(text_at(summary, i), '\0', SUMMARY_TEXT_BYTES);
    return is_valid;
}

/* Holds only what has been dropped, so that recording a listed value need not touch it. */
static uint64_t *dropped_histogram(const struct summary *summary)
{
    bool is_kept = keeps_histogram(summary->capacity, summary->has_texts);
    return is_kept ? (uint64_t *)&summary->entries[summary->capacity] : NULL;
}

bool summary_adds_up(const struct summary *summary)
{
    const uint64_t *dropped = dropped_histogram(summary);
    __uint128_t seen = 0;
    for (unsigned bucket = 0; dropped && bucket < SIZE_BUCKETS; bucket++)
        seen += dropped[bucket];
    for (unsigned i = 0; i < summary->size; i++) {
        if (summary_count(summary, i) < summary->entries[i].seen)
            return false;
        seen += summary->entries[i].seen;
    }
    return seen <= summary->total;
}

/* An entry's lead: how far its count stands above the floor. Leads, like floors, add up in a merge. */
static uint64_t lead_of(const struct summary_entry *entry)
{
    return entry->seen + entry->offset;
}

/* The slot that lists `value`, or the empty one where it belongs. */
static unsigned find_slot(const struct summary *summary, uint64_t value)
{
    unsigned slot = summary_slot(value);
    while (summary->index[slot] && summary->entries[summary->index[slot] - 1].value != value)
        slot = (slot + 1) & INDEX_MASK;
    return slot;
}

/* The highest lead in the lower half, found a bit at a time: it needs no scratch space, and the
 * leads of values that come and go are short. */
static uint64_t median_lead(const struct summary *summary)
{
    uint64_t all_bits = 0, median = 0;
    for (unsigned i = 0; i < summary->size; i++)
        all_bits |= lead_of(&summary->entries[i]);

    for (uint64_t bit = (uint64_t)1 << (63 - __builtin_clzll(all_bits | 1)); bit; bit >>= 1) {
        unsigned at_least = 0;
        for (unsigned i = 0; i < summary->size; i++)
            at_least += lead_of(&summary->entries[i]) >= (median | bit);
        if (at_least > summary->size / 2U)
            median |= bit;
    }
    return median;
}

static void summary_purge(struct summary *summary)
{
    uint64_t rise = median_lead(summary);
    uint64_t *histogram = dropped_histogram(summary);
    unsigned old_size = summary->size;
    summary->floor += rise;
    summary->size = 0;
    copy_unseen(summary->index, NULL, sizeof summary->index);

    for (unsigned i = 0; i < old_size; i++) {
        struct summary_entry entry = summary->entries[i];
        if (lead_of(&entry) <= rise) {
            if (histogram)
                histogram[size_bucket((int64_t)entry.value)] += entry.seen;
            continue;
        }
        entry.offset -= rise;
        summary->entries[summary->size] = entry;
        if (summary->has_texts)
            memmove(text_at(summary, summary->size), text_at(summary, i), SUMMARY_TEXT_BYTES);
        unsigned slot = find_slot(summary, entry.value);
        summary->index[slot] = ++summary->size;
    }
}

/* The entry of `value`, listing it if need be. NULL if the summary is small and full. */
static struct summary_entry *summary_entry(struct summary *summary, uint64_t value, const char *text)
{
    unsigned slot = find_slot(summary, value);
    if (summary->index[slot])
        return &summary->entries[summary->index[slot] - 1];

    if (summary->size == summary->capacity) {
        if (summary->capacity == SUMMARY_SMALL)
            return NULL;
        summary_purge(summary);
        slot = find_slot(summary, value);
    }
    unsigned position = summary->size;
    summary->entries[position] = (struct summary_entry){.value = value};
    if (text)
        copy_unseen(text_at(summary, position), text, strlen(text) + 1);
    summary->index[slot] = ++summary->size;
    return &summary->entries[position];
}

bool summary_add(struct summary *summary, uint64_t value, const char *text, uint64_t weight)
{
    struct summary_entry *entry = summary_entry(summary, value, text);
    if (!entry)
        return false;
    summary->total += weight;
    entry->seen += weight;
    return true;
}

void summary_add_unknown(struct summary *summary, uint64_t weight)
{
    summary->total += weight;
    summary->floor += weight;
}

bool summary_fits(const struct summary *into, const struct summary *from)
{
    unsigned size = into->size;
    for (unsigned i = 0; i < from->size; i++)
        size += !into->index[find_slot(into, from->entries[i].value)];
    return into->capacity != SUMMARY_SMALL || (size <= into->capacity && from->floor == 0);
}

void summary_merge(struct summary *into, const struct summary *from)
{
    into->total += from->total;
    into->floor += from->floor;
    for (unsigned i = 0; i < from->size; i++) {
        struct summary_entry *entry = summary_entry(into, from->entries[i].value, summary_text(from, i));
        entry->seen += from->entries[i].seen;
        entry->offset += from->entries[i].offset;
    }

    uint64_t *into_histogram = dropped_histogram(into), *from_histogram = dropped_histogram(from);
    for (unsigned bucket = 0; into_histogram && from_histogram && bucket < SIZE_BUCKETS; bucket++)
        into_histogram[bucket] += from_histogram[bucket];
}

void summary_histogram(const struct summary *summary, uint64_t weights[SIZE_BUCKETS])
{
    const uint64_t *dropped = dropped_histogram(summary);
    for (unsigned bucket = 0; bucket < SIZE_BUCKETS; bucket++)
        weights[bucket] = dropped ? dropped[bucket] : 0;
    for (unsigned i = 0; i < summary->size; i++)
        weights[size_bucket((int64_t)summary->entries[i].value)] += summary->entries[i].seen;
}
