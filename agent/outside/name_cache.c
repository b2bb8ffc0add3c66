#include "outside/name_cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"

#define MOST_BYTES (4 * MIB)
#define ADDRESS_BITS 44 /* of a key; the rest are the module */

struct entry {
    uint64_t key;
    uint64_t function;
    char *name; /* or NULL */
};

static struct table entries = {.row_bytes = sizeof(struct entry)};
static size_t names_bytes;

/* Returns 0 for an address that no linker gives. */
static uint64_t key_of(uint32_t module, uint64_t address)
{
    return address >> ADDRESS_BITS ? 0 : (uint64_t)module << ADDRESS_BITS | address;
}

static const struct entry *find(uint32_t module, uint64_t address)
{
    uint32_t row = table_find(&entries, key_of(module, address));
    return row == TABLE_NONE ? NULL : table_row(&entries, row);
}

size_t name_cache_answer(uint32_t module, struct symtab_query *queries, size_t count)
{
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        struct symtab_query query = queries[i];
        if (!find(module, query.address)) {
            queries[i] = queries[left];
            queries[left++] = query;
        }
    }
    qsort(queries + left, count - left, sizeof *queries, compare_keys);
    for (struct symtab_query *query = queries + left; query < queries + count; query++) {
        const struct entry *entry = find(module, query->address);
        bool is_as_before = query > queries + left && query[-1].name && query[-1].function == entry->function;
        query->function = entry->function;
        query->name = !entry->name ? NULL : is_as_before ? query[-1].name : strdup(entry->name);
    }
    return left;
}

void name_cache_empty(void)
{
    TABLE_EACH (struct entry, entry, &entries)
        free(entry->name);
    table_deinit(&entries);
    entries = TABLE_OF(struct entry);
    names_bytes = 0;
}

static bool is_full(void)
{
    return names_bytes + table_bytes(&entries) > MOST_BYTES;
}

void name_cache_add(uint32_t module, const struct symtab_query *queries, size_t count)
{
    if (is_full())
        name_cache_empty();
    for (const struct symtab_query *query = queries; query < queries + count && !is_full(); query++) {
        uint64_t key = key_of(module, query->address);
        if (!key || find(module, query->address))
            continue;
        char *name = query->name ? strdup(query->name) : NULL;
        struct entry *entry = name || !query->name ? table_find_or_add(&entries, key) : NULL;
        if (!entry)
            return free(name);
        *entry = (struct entry){key, query->function, name};
        names_bytes += name ? strlen(name) + 1 : 0;
    }
}
