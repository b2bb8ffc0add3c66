#include "collect/sources.h"

#include "collect/thread_profile.h"
#include "sources/cpu/cpu_timer.h"
#include "sources/heap/heap.h"
#include "sources/patch/patch.h"
#include "sources/wall/wall.h"

const struct source *const sources[SOURCES] = {
    [SOURCE_CPU] = &cpu_source,
    [SOURCE_WALL] = &wall_source,
    [SOURCE_HEAP] = &heap_source,
    [SOURCE_PATCH] = &patch_source,
};

void sources_init(const struct config *config)
{
    for (enum source_id source = 0; source < SOURCES; source++)
        registry.callbacks[source] = &sources[source]->thread;
    SOURCES_CALL(init, config);
}

struct sink sources_sink(struct batch *batch)
{
    return (struct sink){batch, thread_profile_read_queue, thread_profile_add_wall_time,
                         thread_profile_set_sleeping_stack, .add_uncounted = batch_add_uncounted};
}

uint64_t sources_poll(struct batch *batch, uint64_t interval_ns)
{
    if (READ_AND_ZERO(recording.has_long_queue))
        REGISTRY_EACH (thread)
            if (!thread->is_inherited)
                thread_profile_read_queue(thread, batch);
    struct sink sink = sources_sink(batch);
    uint64_t first_due_ns = UINT64_MAX;
    for (enum source_id source = 0; source < SOURCES; source++) {
        uint64_t due_ns = sources[source]->poll ? sources[source]->poll(&sink, interval_ns) : UINT64_MAX;
        first_due_ns = MIN(first_due_ns, due_ns);
    }
    return first_due_ns;
}
