/* Every source, and the sink that leads from them into a batch. */
#pragma once

#include "sources/source.h"

extern const struct source *const sources[SOURCES];

/* Calls that function of every source that has it. */
#define SOURCES_CALL(function, ...)                                                                          \
    for (enum source_id source = 0; source < SOURCES; source++)                                              \
        if (sources[source]->function)                                                                       \
    sources[source]->function(__VA_ARGS__)

/* Once, before recording first starts. */
void sources_init(const struct config *config);

struct sink sources_sink(struct batch *batch);

/* Does whatever is due between harvests, and returns when to call again. Call it also on recording.wakeup. */
uint64_t sources_poll(struct batch *batch, uint64_t interval_ns);
