#include "merge/label_search.h"

#include <string.h>

void label_search_add(struct label_search *search, struct labels labels)
{
    for (const struct label *label = labels.items; label < labels.items + labels.count; label++) {
        if (!search->key)
            intern_text(search->found, label->key);
        else if (strcmp(label->key, search->key) == 0)
            intern_text(search->found, label->value);
    }
}

void label_search_add_profile(void *search, const struct profile *profile)
{
    for (size_t i = 0; i < profile->series_count; i++)
        label_search_add(search, profile->series[i].labels);
    for (size_t i = 0; i < profile->hidden.count; i++)
        if (strcmp(profile->hidden.items[i].value, HIDDEN_AND_SEEN) == 0)
            label_search_add(search, (struct labels){1, &profile->hidden.items[i]});
}
