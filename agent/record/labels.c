#include "record/labels.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/sanitizer.h"
#include "base/text.h"
#include "base/warning.h"
#include "record/this_process.h"

enum {
    /* Two threads that add the same text at once both store it, and one then gives its place back. */
    PLACES = LABEL_OVERFLOW - 1,
    SLOTS = 2048,
};

/* Numbers texts from 1. Nothing is ever removed. */
struct intern_table {
    _Atomic uint16_t places_taken, count;
    _Atomic uint16_t given_back[PLACES - LABEL_VALUES]; /* numbers, or 0 */
    _Atomic uint16_t slots[SLOTS];
    atomic_bool is_published[PLACES]; /* or left for labels_publish_all */
    char texts[PLACES][LABEL_TEXT_BYTES];
};

/* The values of each key, and then the keys. Each is made when it is first needed. */
static struct intern_table *_Atomic tables[LABEL_KEYS + 1];
/* Each key's number in the last table, in the order that they came. */
static _Atomic uint16_t keys[LABEL_KEYS];

/* Returns NULL if there is no memory. */
static struct intern_table *table_of(unsigned key)
{
    struct intern_table *made = LOAD_ACQUIRE(tables[key]) ? NULL : pool_alloc(&private_pool, sizeof *made);
    if (made && !atomic_compare_exchange_strong(&tables[key], &(struct intern_table *){NULL}, made))
        pool_free(&private_pool, made, sizeof *made);
    return LOAD_ACQUIRE(tables[key]);
}

static const char *labels_key(unsigned key)
{
    return table_of(LABEL_KEYS)->texts[LOAD_ACQUIRE(keys[key]) - 1];
}

static void publish(unsigned key, unsigned number)
{
    struct shared *shared = shared_now();
    const char *text = table_of(key)->texts[number - 1];
    struct shared_label *label = shared ? pool_alloc(&shared_pool, sizeof *label + strlen(text) + 1) : NULL;
    if (!label)
        return;
    label->key = (uint16_t)key;
    label->number = (uint16_t)number;
    copy_unseen(label->key_text, labels_key(key), strlen(labels_key(key)));
    copy_unseen(label->text, text, strlen(text));
    label->older = LOAD_RELAXED(shared->labels);
    while (!atomic_compare_exchange_weak(&shared->labels, &label->older, label))
        continue;
}

void labels_publish_all(void)
{
    for (unsigned key = 0; key < LABEL_KEYS && LOAD_ACQUIRE(keys[key]); key++)
        for (unsigned slot = 0; slot < SLOTS && LOAD_ACQUIRE(tables[key]); slot++)
            if (atomic_load(&table_of(key)->slots[slot]))
                publish(key, LOAD_RELAXED(table_of(key)->slots[slot]));
}

static uint16_t take_place(struct intern_table *table)
{
    uint16_t number = 0;
    for (size_t i = 0; !number && i < ARRAY_LEN(table->given_back); i++)
        number = READ_AND_ZERO(table->given_back[i]);
    if (!number && LOAD_RELAXED(table->places_taken) < PLACES)
        number = atomic_fetch_add(&table->places_taken, 1) + 1;
    return number <= PLACES ? number : 0;
}

static void give_back(struct intern_table *table, uint16_t number)
{
    for (size_t i = 0; number && i < ARRAY_LEN(table->given_back); i++)
        number = atomic_exchange(&table->given_back[i], number);
}

static uint16_t intern_store(struct intern_table *table, const char *text, size_t length, unsigned limit)
{
    uint16_t number = LOAD_RELAXED(table->count) < limit ? take_place(table) : 0;
    if (number)
        copy_unseen(table->texts[number - 1], text, length + 1);
    return number;
}

/* Returns 0 if the text is new and there are `limit` already, or there is no table. */
static uint16_t intern(struct intern_table *table, const char *text, size_t length, unsigned limit)
{
    uint16_t placed = 0;
    if (!table)
        return 0;
    for (uint64_t probe = XXH3_64bits(text, length);; probe++) {
        _Atomic uint16_t *slot = &table->slots[probe % SLOTS];
        uint16_t number = LOAD_ACQUIRE(*slot);
        /* The last text that fits may just have been added by another thread. */
        if (!number && !placed && !(placed = intern_store(table, text, length, limit)) &&
            !(number = atomic_load(slot)))
            return 0;
        if (!number && atomic_compare_exchange_strong(slot, &number, placed)) {
            atomic_fetch_add(&table->count, 1);
            return placed;
        }
        if (strcmp(table->texts[number - 1], text) == 0) {
            give_back(table, placed);
            return number;
        }
    }
}

/* Returns the key's position in a set, or a negative errno value. */
static int find_key(const char *text)
{
    for (int key = 0; key < LABEL_KEYS && LOAD_ACQUIRE(keys[key]); key++)
        if (strcmp(labels_key((unsigned)key), text) == 0)
            return key;

    size_t length = strnlen(text, LABEL_TEXT_BYTES);
    if (length == LABEL_TEXT_BYTES || !text_is_label_key(text) || strcmp(text, "thread") == 0)
        return -EINVAL;
    uint16_t number = intern(table_of(LABEL_KEYS), text, length, LABEL_KEYS);
    for (int key = 0; number && key < LABEL_KEYS; key++) {
        uint16_t found = 0;
        if (atomic_compare_exchange_strong(&keys[key], &found, number) || found == number)
            return key;
    }
    return -ENOSPC;
}

static label_set number_value(unsigned key, const char *text)
{
    char cut[LABEL_TEXT_BYTES];
    size_t length = text ? strnlen(text, sizeof cut) : 0;
    if (!length)
        return 0;
    if (length == sizeof cut) {
        length = text_cut(text, cut, sizeof cut);
        text = cut;
    }
    uint16_t number = intern(table_of(key), text, length, LABEL_VALUES);
    /* Every thread that uses a new text sees to this, since the one that added it may not have got that far.
     */
    if (number && !LOAD_ACQUIRE(table_of(key)->is_published[number - 1])) {
        publish(key, number);
        STORE_RELEASE(table_of(key)->is_published[number - 1], true);
    }
    if (!number)
        warning_post(WARNING_LABEL_VALUES, "the label %s has had %d values, so new ones are shown as %s",
                     labels_key(key), LABEL_VALUES, LABEL_OVERFLOW_TEXT);
    return number ? number : LABEL_OVERFLOW;
}

int labels_change(label_set *set, const char *key_text, const char *value_text)
{
    int key = key_text ? find_key(key_text) : -EINVAL;
    if (key < 0) {
        warning_post(WARNING_LABEL_KEY, "ember_label_set has refused the key \"%.*s\": %s", LABEL_TEXT_BYTES,
                     key_text ? key_text : "",
                     key == -ENOSPC
                         ? "a process may use 6 keys"
                         : "it must be a letter or _, then letters, digits, _, . or -, and not \"thread\"");
        return key;
    }
    unsigned shift = (unsigned)key * LABEL_VALUE_BITS;
    *set = (*set & ~((label_set)LABEL_OVERFLOW << shift)) | number_value((unsigned)key, value_text) << shift;
    return 0;
}
