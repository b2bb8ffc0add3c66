#include "rollup/inputs.h"

#include <string.h>

#include "base/intern.h"
#include "profile/profile.h"

/* A query of the whole service reads one vector for each. */
#define MAX_SERIES_SHOWN 12
#define MAX_KEYS 128

struct key {
    const char *name;
    size_t values;
};

static bool is_always_hidden(const struct key *key)
{
    return strcmp(key->name, "host") == 0 || strcmp(key->name, "thread") == 0;
}

/* The first to be hidden comes first. */
static int compare_keys(const void *left, const void *right)
{
    const struct key *a = left, *b = right;
    int order = is_always_hidden(b) - is_always_hidden(a);
    order = order ? order : (a->values < b->values) - (a->values > b->values);
    return order ? order : strcmp(a->name, b->name);
}

static GArray *list_keys(struct arena *arena, const struct labels *sets, size_t count)
{
    GArray *keys = arena_array(arena, sizeof(struct key));
    struct intern_table *names = intern_table_create(arena), *pairs = intern_table_create(arena);
    GString *pair = arena_string(arena);
    for (const struct labels *set = sets; set < sets + count; set++) {
        for (const struct label *label = set->items; label < set->items + set->count; label++) {
            uint32_t number = intern_text(names, label->key), known = intern_count(pairs);
            if (number == keys->len)
                g_array_append_vals(keys, &(struct key){.name = label->key}, 1);
            labels_serialize((struct labels){1, label}, g_string_truncate(pair, 0));
            g_array_index(keys, struct key, number).values += intern_text(pairs, pair->str) == known;
        }
    }
    g_array_sort(keys, compare_keys);
    return keys;
}

static bool are_few(const struct labels *sets, size_t count, struct labels hidden)
{
    SCOPED_ARENA(arena);
    struct intern_table *shown = intern_table_create(&arena);
    GString *text = arena_string(&arena);
    for (size_t i = 0; i < count; i++) {
        labels_serialize(labels_without(&arena, sets[i], hidden), g_string_truncate(text, 0));
        if (intern_text(shown, text->str) == MAX_SERIES_SHOWN)
            return false;
    }
    return true;
}

bool hidden_labels_choose(struct arena *arena, const struct labels *sets, size_t count, struct labels *hidden,
                          GError **error)
{
    SCOPED_ARENA(scratch);
    const GArray *keys = list_keys(&scratch, sets, count);
    if (keys->len + hidden->count > MAX_KEYS)
        return FAIL(error, FAILURE_TOO_COSTLY, "its uploads have more than %d label keys", MAX_KEYS);
    for (size_t i = 0; i < keys->len; i++) {
        const struct key *key = &g_array_index(keys, struct key, i);
        if (!is_always_hidden(key) && are_few(sets, count, *hidden))
            break;
        struct label *label = ARENA_NEW(arena, struct label, 1);
        *label = (struct label){key->name, HIDDEN_UNSEEN};
        *hidden = labels_merge(arena, *hidden, (struct labels){1, label});
    }
    return true;
}
