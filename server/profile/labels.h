/* Label sets, and the rules for the names that people select profiles by. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct label {
    const char *key;
    const char *value; /* Printable, and not empty. */
};

/* Sorted by key, with no key twice. */
struct labels {
    size_t count;
    const struct label *items;
};

/* Checks the length of a service, metric, unit or label value, and makes it printable in place. */
MUST_USE bool name_accept(struct arena *arena, const char *what, const char **name, GError **error);

/* How many bytes at the start of `text` spell a label key: [A-Za-z_][A-Za-z0-9_.-]*. */
size_t label_key_length(const char *text);

/* Makes a set of raw `items`, which it edits and borrows. */
MUST_USE bool labels_accept(struct arena *arena, struct label *items, size_t count, struct labels *out,
                            GError **error);

/* Both sets in one. Where they share a key, `over` wins. */
struct labels labels_merge(struct arena *arena, struct labels base, struct labels over);

/* Those of the set whose keys `other` lacks. */
struct labels labels_without(struct arena *arena, struct labels labels, struct labels other);

/* Empty if the set lacks the key. */
const char *labels_get(struct labels labels, const char *key);

/* Appends "key=value\n" for each label. Equal sets, and only they, give equal text. */
void labels_serialize(struct labels labels, GString *out);
struct labels labels_deserialize(struct arena *arena, const char *text);
