/* A library for hosts to load and unload. -DWORKER=name makes another one of the same size. */
#include "../program.h"

#ifndef WORKER
#define WORKER plugin_work
#endif

__attribute__((visibility("default"))) void plugin_run(long us);

/* Exported, since a build id does not depend on the names of static functions. */
__attribute__((noinline)) void WORKER(long us)
{
    burn_cpu_us(us);
}

void plugin_run(long us)
{
    WORKER(us);
}
