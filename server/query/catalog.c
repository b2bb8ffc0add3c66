#include "query/catalog.h"

#include <string.h>

void extent_add_profile(void *context, const struct profile *profile)
{
    struct extent more = profile_extent(profile);
    extent_add(context, &more);
}

void label_census_add(struct label_census *census, struct labels labels)
{
    for (const struct label *label = labels.items; label < labels.items + labels.count; label++) {
        if (!census->key)
            intern_text(census->found, label->key);
        else if (strcmp(label->key, census->key) == 0)
            intern_text(census->found, label->value);
    }
}

void label_census_add_profile(void *census, const struct profile *profile)
{
    for (size_t i = 0; i < profile->series_count; i++)
        label_census_add(census, profile->series[i].labels);
    for (size_t i = 0; i < profile->hidden.count; i++)
        if (strcmp(profile->hidden.items[i].value, HIDDEN_AND_SEEN) == 0)
            label_census_add(census, (struct labels){1, &profile->hidden.items[i]});
}
