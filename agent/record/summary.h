/* The values seen at one site: an exact total and histogram, and the most frequent values.
 *
 * This is the Misra-Gries summary, purged in batches. When a new value finds it full, the lower
 * half of the values are dropped and the floor rises to the highest count dropped. Each rise takes
 * as much from more than SUMMARY_LARGE / 2 values, so the floor stays under 4% of the total however
 * summaries are merged, and any value more frequent than that is listed.
 *
 * A summary has one user at a time, who provides its memory. */
#pragma once

#include "base/base.h"
#include "buckets.h"

enum {
    /* Capacities. A small summary is exact and never purges; most sites need no more. */
    SUMMARY_SMALL = 4,
    SUMMARY_LARGE = 48,
    SUMMARY_WIDE = 128, /* not for texts */
    SUMMARY_INDEX_BITS = 8,
    SUMMARY_TEXT_BYTES = 64,
};

struct summary_entry {
    uint64_t value;  /* for a text, its hash */
    uint64_t seen;   /* since it was last listed: the true count is at least this */
    uint64_t offset; /* seen + offset + floor, modulo 2^64, is at least the true count */
};

struct summary {
    uint64_t total;
    uint64_t floor; /* no unlisted value was seen more often */
    uint8_t size, capacity;
    uint8_t has_texts;
    uint8_t index[1 << SUMMARY_INDEX_BITS]; /* open addressing; 1 + a position in `entries`, or 0 */
    struct summary_entry entries[];         /* then the texts, or the histogram of what was dropped */
};

#define SUMMARY_MAX_BYTES                                                                                    \
    (sizeof(struct summary) + SUMMARY_LARGE * (sizeof(struct summary_entry) + SUMMARY_TEXT_BYTES))

size_t summary_bytes(unsigned capacity, bool has_texts);

/* Whether it is safe to merge from these SUMMARY_MAX_BYTES, which may hold anything. */
bool summary_is_valid(const struct summary *summary, bool has_texts);

/* Whether its counts agree with each other. They may not after an overflow, or a merge from corrupt memory.
 */
bool summary_adds_up(const struct summary *summary);

/* Makes an empty summary in summary_bytes() of memory, or empties an old one. */
struct summary *summary_init(void *memory, unsigned capacity, bool has_texts);

static inline unsigned summary_slot(uint64_t value)
{
    return (unsigned)(value * 0x9e3779b97f4a7c15 >> (64 - SUMMARY_INDEX_BITS));
}

/* The entry of a value, if it is in the first place that it could be; or NULL. */
static ALWAYS_INLINE struct summary_entry *summary_find_quickly(struct summary *summary, uint64_t value)
{
    /* Most sites have one value. A branch, unlike the index, lets the next loads start at once. */
    struct summary_entry *entry = summary->entries;
    if (summary->size != 1) {
        unsigned position = summary->index[summary_slot(value)];
        if (UNLIKELY(!position))
            return NULL;
        entry += position - 1;
    }
    return LIKELY(entry->value == value) ? entry : NULL;
}

/* The usual case of summary_add. Returns false, having done nothing, in any other. */
static inline bool summary_add_quickly(struct summary *summary, uint64_t value, uint64_t weight)
{
    struct summary_entry *entry = summary_find_quickly(summary, value);
    if (UNLIKELY(!entry))
        return false;
    summary->total += weight;
    entry->seen += weight;
    return true;
}

/* `text` is NULL or shorter than SUMMARY_TEXT_BYTES. Returns false, having done nothing, if the
 * summary is small and full: merge it into a larger one. */
MUST_USE bool summary_add(struct summary *summary, uint64_t value, const char *text, uint64_t weight);

/* Accounts for values that could only be counted. */
void summary_add_unknown(struct summary *summary, uint64_t weight);

/* Whether `from` can be merged into `into`, as it always can unless that is small. */
bool summary_fits(const struct summary *into, const struct summary *from);
void summary_merge(struct summary *into, const struct summary *from);

/* The upper bound on a listed value's true count. */
static inline uint64_t summary_count(const struct summary *summary, unsigned position)
{
    return summary->entries[position].seen + summary->entries[position].offset + summary->floor;
}

const char *summary_text(const struct summary *summary, unsigned position);

/* Weights by bucket, as schema/upload.proto defines them. Not for texts. */
void summary_histogram(const struct summary *summary, uint64_t weights[SIZE_BUCKETS]);
