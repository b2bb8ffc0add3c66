/* Every source that runs in the host. */
#pragma once

#include "sources/source.h"

#define SOURCES 3

extern const struct source *const sources[SOURCES];

/* Calls that function of every source that has it. */
#define SOURCES_CALL(function, ...)                                                                          \
    for (unsigned source = 0; source < SOURCES; source++)                                                    \
        if (sources[source]->function)                                                                       \
    sources[source]->function(__VA_ARGS__)

/* Once, before recording first starts. */
void sources_init(const struct settings *settings);
