#include "merge/uncounted.h"

void uncounted_add_profile(void *context, const struct profile *profile)
{
    struct uncounted *uncounted = context;
    struct frames *frames = uncounted->frames;
    const struct stacks *stacks = profile->stacks;
    for (const struct series *series = profile->series; series < profile->series + profile->series_count;
         series++) {
        uncounted->is_governed |= series->metric_count > 0;
        for (size_t i = 0; series->metric_count > 0 && i < series->metrics->count; i++) {
            uint32_t step = frames_expand(frames, stacks, stacks->paths[series->metrics->path[i]].frame);
            function_mark_partial(frames->functions, frames_step(frames, step).function);
            uncounted->has_any = true;
        }
    }
}
