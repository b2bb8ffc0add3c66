#include "control/sources.h"

#include "sources/cpu/cpu_timer.h"
#include "sources/heap/heap.h"
#include "sources/patch/patch.h"

_Static_assert(SOURCES <= MAX_SOURCES, "the registry can tell every source");

const struct source *const sources[SOURCES] = {&cpu_source, &heap_source, &patch_source};

void sources_init(const struct settings *settings)
{
    for (unsigned source = 0; source < SOURCES; source++)
        registry.callbacks[source] = &sources[source]->thread;
    SOURCES_CALL(init, settings);
}
