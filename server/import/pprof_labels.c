#include "import/pprof_labels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/limits.h"
#include "base/sort.h"
#include "base/text.h"

/* For one key's values, and for the series that all the keys make together. */
#define MAX_VALUES 1000
/* Past this many values, a key that has a new one on every other sample is an id. */
#define FEW_VALUES 64
/* Times in milliseconds, 64-bit ids in hexadecimal and UUIDs are at least this long. */
#define ID_BYTES 13

struct key {
    const char *name;
    const char *left_out; /* Why; "" if that goes without saying; NULL if it is kept. */
    struct intern_table *values;
    size_t uses, id_like_values;
    size_t last_offset; /* Of the last sample that had it, plus 1. */
};

struct pprof_labels {
    struct arena *arena;
    const struct pprof_file *file;
    uint8_t *key_of; /* By string: 1 + an index into `keys`, or 0. */
    struct intern_table *names;
    struct key keys[MAX_LABELS];

    struct intern_table *sets; /* Of the labels that are kept, as the file has them. */
    GArray *series;            /* uint32_t, by set. */
};

/* A key of ours, and a string's index or a number. It has no padding. */
struct pair {
    uint32_t key, text;
    int64_t number;
};

bool pprof_label_is_id(const char *name)
{
    static const char *const kinds[] = {"span",    "trace",       "request",    "req",
                                        "profile", "correlation", "transaction"};
    size_t size = strlen(name);
    if (size < 2 || g_ascii_strcasecmp(name + size - 2, "id") != 0)
        return false;
    for (size -= 2; size > 0 && !g_ascii_isalpha(name[size - 1]);)
        size--;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        const char *word = name + size - MIN(strlen(kinds[i]), size);
        if (g_ascii_strncasecmp(word, kinds[i], strlen(kinds[i])) == 0 &&
            (word == name || !g_ascii_isalpha(word[-1]) ||
             (g_ascii_islower(word[-1]) && g_ascii_isupper(*word))))
            return true;
    }
    return false;
}

const char *pprof_label_key(struct arena *arena, struct cursor raw)
{
    GString *name = arena_string(arena);
    if (cursor_size(raw) == 0 || (!g_ascii_isalpha(*raw.at) && *raw.at != '_'))
        g_string_append_c(name, '_');
    for (; raw.at < raw.end && name->len < MAX_NAME_BYTES; raw.at++)
        g_string_append_c(name, g_ascii_isalnum(*raw.at) || *raw.at == '.' || *raw.at == '-' ? *raw.at : '_');
    return name->str;
}

static bool find_key(struct pprof_labels *labels, uint32_t string, struct key **out, GError **error)
{
    if (labels->key_of[string] == 0) {
        SCOPED_ARENA(scratch);
        uint32_t number =
            intern_text(labels->names, pprof_label_key(&scratch, labels->file->strings[string]));
        if (number == MAX_LABELS)
            return FAIL(error, FAILURE_TOO_LARGE, "the samples have more label keys than the limit of %d",
                        MAX_LABELS);
        const char *name = intern_get(labels->names, number).bytes;
        if (!labels->keys[number].name)
            labels->keys[number] = (struct key){name, pprof_label_is_id(name) ? "an id" : NULL,
                                                .values = intern_table_create(labels->arena)};
        labels->key_of[string] = number + 1;
    }
    *out = &labels->keys[labels->key_of[string] - 1];
    return true;
}

static struct cursor value_of(const struct pprof_labels *labels, uint32_t text, int64_t number,
                              char buffer[G_ASCII_DTOSTR_BUF_SIZE])
{
    return text ? labels->file->strings[text]
                : cursor_over(buffer, g_snprintf(buffer, G_ASCII_DTOSTR_BUF_SIZE, "%" PRId64, number));
}

/* The format cannot tell an empty text from the number 0, and pprof takes both for no label. */
static bool is_absent(const struct pprof_labels *labels, const struct pprof_label *label)
{
    return label->text ? cursor_size(labels->file->strings[label->text]) == 0
                       : !label->number && !label->unit;
}

static void note_value(const struct pprof_labels *labels, struct key *key, const struct pprof_label *label)
{
    char buffer[G_ASCII_DTOSTR_BUF_SIZE];
    struct cursor value = value_of(labels, label->text, label->number, buffer);
    if (cursor_size(value) > MAX_NAME_BYTES || memchr(value.at, '\0', cursor_size(value))) {
        key->left_out = "a value is too long, or is not text";
        return;
    }
    uint32_t count = intern_count(key->values);
    if (intern(key->values, value.at, cursor_size(value)) < count)
        return;
    key->id_like_values +=
        cursor_size(value) >= ID_BYTES &&
        strspn(intern_get(key->values, count).bytes, "0123456789abcdefABCDEF-") == cursor_size(value);
    if (count == MAX_VALUES)
        key->left_out = "too many values";
}

static bool note_sample(struct pprof_labels *labels, const struct pprof_sample *sample, GError **error)
{
    for (const struct pprof_label *label = sample->labels; label < sample->labels + sample->label_count;
         label++) {
        struct key *key;
        if (!find_key(labels, label->key, &key, error))
            return false;
        if (key->left_out || is_absent(labels, label))
            continue;
        /* A heap sample's "bytes" is its size divided by its count. */
        if (!label->text && strcmp(key->name, "bytes") == 0)
            key->left_out = "";
        else if (!label->text && label->unit)
            key->left_out = "a measurement";
        else if (key->last_offset == sample->offset + 1)
            key->left_out = "several values on one sample";
        else
            note_value(labels, key, label);
        key->last_offset = sample->offset + 1;
        key->uses++;
    }
    return true;
}

static uint32_t add_set(struct pprof_labels *labels, const struct pprof_sample *sample)
{
    struct pair pairs[MAX_LABELS];
    size_t count = 0;
    for (const struct pprof_label *label = sample->labels; label < sample->labels + sample->label_count;
         label++) {
        uint32_t key = labels->key_of[label->key] - 1;
        if (!labels->keys[key].left_out && !is_absent(labels, label))
            pairs[count++] = (struct pair){key, label->text, label->text ? 0 : label->number};
    }
    qsort(pairs, count, sizeof *pairs, compare_uint32);
    return intern(labels->sets, pairs, count * sizeof *pairs);
}

/* The samples' labels have been read once, so they are sound. */
static bool makes_too_many_series(struct pprof_labels *labels)
{
    SCOPED_ARENA(scratch);
    labels->sets = intern_table_create(&scratch);
    struct pprof_sample sample = pprof_sample_start(&scratch, labels->file);
    for (size_t i = 0; i < labels->file->sample_count && pprof_sample_next(labels->file, &sample, true, NULL);
         i++)
        if (add_set(labels, &sample) == MAX_VALUES)
            return true;
    return false;
}

/* The kept key with the most values, unless all of them together cannot make too many series. */
static struct key *widest_key(struct pprof_labels *labels)
{
    struct key *widest = NULL;
    double most_series = 1;
    for (struct key *key = labels->keys; key < labels->keys + intern_count(labels->names); key++) {
        if (key->left_out)
            continue;
        most_series *= intern_count(key->values) + (key->uses < labels->file->sample_count);
        if (!widest || intern_count(key->values) > intern_count(widest->values))
            widest = key;
    }
    return most_series > MAX_VALUES ? widest : NULL;
}

static void choose_keys(struct pprof_labels *labels)
{
    for (struct key *key = labels->keys; key < labels->keys + intern_count(labels->names); key++) {
        size_t count = intern_count(key->values);
        if (!key->left_out &&
            ((count > 1 && key->id_like_values == count) || (count > FEW_VALUES && 2 * count > key->uses)))
            key->left_out = "an id";
    }
    for (struct key *key; (key = widest_key(labels)) && makes_too_many_series(labels);)
        key->left_out = "too many values";
}

static void warn(struct arena *arena, const struct pprof_labels *labels, struct import *import)
{
    GArray *notes = arena_array(arena, sizeof(const char *));
    for (const struct key *key = labels->keys; key < labels->keys + intern_count(labels->names); key++)
        if (key->left_out && *key->left_out)
            g_array_append_vals(notes,
                                &(const char *){arena_printf(arena, "%s (%s)", key->name, key->left_out)}, 1);
    if (notes->len > 0)
        import_warn(import, arena_printf(arena, "every sample is counted, but these labels are not kept: %s",
                                         text_list(arena, notes)));
}

bool pprof_labels_survey(struct arena *arena, struct arena *scratch, const struct pprof_file *file,
                         struct import *import, struct pprof_labels **out, GError **error)
{
    struct pprof_labels *labels = *out = ARENA_NEW(scratch, struct pprof_labels, 1);
    labels->arena = scratch;
    labels->file = file;
    labels->key_of = ARENA_NEW(scratch, uint8_t, file->string_count);
    labels->names = intern_table_create(scratch);
    struct pprof_sample sample = pprof_sample_start(scratch, file);
    for (size_t i = 0; i < file->sample_count; i++)
        if (!pprof_sample_next(file, &sample, true, error) || !note_sample(labels, &sample, error))
            return false;
    choose_keys(labels);
    warn(arena, labels, import);
    labels->sets = intern_table_create(scratch);
    labels->series = arena_array(scratch, sizeof(uint32_t));
    return true;
}

static uint32_t add_series(const struct pprof_labels *labels, struct builder *builder, struct interned set)
{
    SCOPED_ARENA(arena);
    size_t count = set.size / sizeof(struct pair);
    struct label *items = ARENA_NEW(&arena, struct label, count);
    for (size_t i = 0; i < count; i++) {
        struct pair pair;
        memcpy(&pair, set.bytes + i * sizeof pair, sizeof pair);
        char buffer[G_ASCII_DTOSTR_BUF_SIZE];
        struct cursor value = value_of(labels, pair.text, pair.number, buffer);
        items[i] = (struct label){labels->keys[pair.key].name,
                                  text_printable(&arena, arena_copy(&arena, value.at, cursor_size(value)))};
    }
    qsort(items, count, sizeof *items, text_compare);
    return builder_series(builder, (struct labels){count, items});
}

uint32_t pprof_labels_series(struct pprof_labels *labels, struct builder *builder,
                             const struct pprof_sample *sample)
{
    uint32_t set = add_set(labels, sample);
    if (set == labels->series->len)
        g_array_append_vals(labels->series,
                            &(uint32_t){add_series(labels, builder, intern_get(labels->sets, set))}, 1);
    return g_array_index(labels->series, uint32_t, set);
}
