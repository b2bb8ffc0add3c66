#include "store/clickhouse/manifest.h"

#include <stdlib.h>

#include "store/dictionary_cache.h"

#define DICTIONARY_RANDOM_BITS 40

int64_t random_id(void)
{
    return (int64_t)((uint64_t)g_random_int() << 31 ^ g_random_int()) | 1;
}

int64_t dictionary_new_id(int64_t from_ms)
{
    return from_ms / DICTIONARY_SPAN_MS << DICTIONARY_RANDOM_BITS |
           (random_id() & ((INT64_C(1) << DICTIONARY_RANDOM_BITS) - 1));
}

int64_t dictionary_from_ms(int64_t id)
{
    return (id >> DICTIONARY_RANDOM_BITS) * DICTIONARY_SPAN_MS;
}

void blob_put_row(GString *rows, struct blob_owner owner, struct pending_blob blob)
{
    ROW_PUT(rows, owner.service_id, owner.time_ms, owner.origin, blob.content, blob.dictionary_id,
            blob.position);
    blob_put_bytes(rows, blob.data.at, cursor_size(blob.data));
}

void manifest_add(GString *manifest, GString *rows, struct blob_owner owner, struct pending_blob blob)
{
    bool is_inline = entry_is_inline(&(struct manifest_entry){.content = blob.content});
    struct cursor summary = is_inline ? blob.data : blob.summary;
    blob_put_varint(manifest, blob.dictionary_id);
    blob_put_varint(manifest, blob.position);
    blob_put_signed(manifest, blob.content);
    blob_put_varint(manifest, cursor_size(blob.data));
    blob_put_bytes(manifest, summary.at, cursor_size(summary));
    if (!is_inline)
        blob_put_row(rows, owner, blob);
}

static struct manifest_entry take_entry(struct cursor *bytes)
{
    struct manifest_entry entry = {.stacks_id = (int64_t)cursor_index(bytes, INT64_MAX)};
    entry.position = cursor_index(bytes, UINT32_MAX);
    entry.content = (int64_t)cursor_signed(bytes);
    entry.size_bytes = cursor_index(bytes, UINT32_MAX);
    entry.summary = cursor_bytes(bytes);
    return entry;
}

static int compare_series(const struct manifest_entry *a, const struct manifest_entry *b)
{
    int order = amount_descending(b->stacks_id, a->stacks_id);
    return order ? order : amount_descending(b->position, a->position);
}

static int compare_entries(const void *left, const void *right)
{
    const struct manifest_entry *a = left, *b = right;
    return compare_series(a, b) ? compare_series(a, b) : amount_descending(b->content, a->content);
}

bool manifest_decode(struct cursor bytes, struct arena *arena, struct manifest *out)
{
    struct cursor copy = blob_copy(arena, bytes);
    for (out->count = 0; cursor_size(bytes) > 0 && !bytes.damaged; out->count++)
        take_entry(&bytes);
    out->entries = ARENA_NEW(arena, struct manifest_entry, out->count);
    for (size_t i = 0; i < out->count; i++)
        out->entries[i] = take_entry(&copy);
    qsort(out->entries, out->count, sizeof *out->entries, compare_entries);
    return !bytes.damaged;
}

struct manifest_entry *manifest_find_series(const struct manifest *manifest, struct series_key key,
                                            struct manifest_entry **end)
{
    /* An upload has one dictionary, and a rollup's own is its 0. */
    const struct manifest_entry sought = {key.origin > 0 ? 0 : MAX(key.stacks_id, 0),
                                          .position = key.position};
    size_t low = 0, high = manifest->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_series(&manifest->entries[middle], &sought) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < manifest->count && compare_series(&manifest->entries[high], &sought) == 0)
        high++;
    *end = manifest->entries + high;
    return manifest->entries + low;
}

struct manifest_entry *manifest_find(const struct manifest *manifest, struct series_key key, int64_t content)
{
    for (struct manifest_entry *end, *entry = manifest_find_series(manifest, key, &end); entry < end; entry++)
        if (entry->content == content)
            return entry;
    return NULL;
}
