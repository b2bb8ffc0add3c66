#include "observe/label_texts.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void label_texts_deinit(struct label_texts *texts)
{
    for (unsigned key = 0; key < LABEL_KEYS; key++) {
        for (unsigned number = 0; texts->values[key] && number < LABEL_OVERFLOW; number++)
            free(texts->values[key][number]);
        free(texts->values[key]);
        free(texts->keys[key]);
    }
}

static bool may_be_key(const struct label_texts *texts, const char *text)
{
    bool is_new = text_is_label_key(text) && strcmp(text, "thread") != 0;
    for (unsigned key = 0; key < LABEL_KEYS; key++)
        is_new &= !texts->keys[key] || strcmp(texts->keys[key], text) != 0;
    return is_new;
}

static void copy(struct label_texts *texts, const struct view *view,
                 const volatile struct shared_label *label)
{
    unsigned key = label->key, number = label->number;
    char text[LABEL_TEXT_BYTES];
    if (key >= LABEL_KEYS || number >= LABEL_OVERFLOW)
        return;
    view_copy_text(view, (const char *)label->key_text, text, sizeof text);
    if (!texts->keys[key] && may_be_key(texts, text))
        texts->keys[key] = strdup(text);
    if (!texts->values[key] && !(texts->values[key] = calloc(LABEL_OVERFLOW, sizeof(char *))))
        return;
    view_copy_text(view, (const char *)label->text, text, sizeof text);
    if (!texts->values[key][number] && *text)
        texts->values[key][number] = strdup(text);
}

void label_texts_follow(struct label_texts *texts, struct view *view)
{
    const struct shared_label *newest = view->shared ? LOAD_ACQUIRE(view->shared->labels) : NULL,
                              *at = newest;
    for (unsigned left = 2 * LABEL_KEYS * LABEL_OVERFLOW; at != texts->newest && left; left--) {
        const struct shared_label *label = VIEW_OF(view, at);
        if (!label)
            break;
        copy(texts, view, label);
        at = label->older;
    }
    texts->newest = newest;
}

const char *label_texts_value(const struct label_texts *texts, label_set set, unsigned key)
{
    unsigned number = labels_number(set, key);
    if (!number || !texts->keys[key])
        return NULL;
    const char *text = number < LABEL_OVERFLOW && texts->values[key] ? texts->values[key][number] : NULL;
    return text ? text : LABEL_OVERFLOW_TEXT;
}
