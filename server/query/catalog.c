#include "query/catalog.h"

#include <string.h>

void extent_add_profile(void *context, const struct profile *profile)
{
    struct extent *extent = context;
    extent->from_ms = extent->uploads ? MIN(extent->from_ms, profile->start_ms) : profile->start_ms;
    extent->until_ms = MAX(extent->until_ms, profile_end_ms(profile));
    extent->uploads++;
    extent->process_ns += profile->duration_ns;
    for (size_t i = 0; i < HEALTH_COUNT; i++)
        extent->health[i] += profile->health[i];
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
}
