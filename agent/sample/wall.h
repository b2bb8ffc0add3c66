/* Where elapsed time goes: the agent's own thread looks at every thread's current node, running or
 * not, and sends no signal. Samples only say in what proportion to share out each thread's time. */
#pragma once

#include "base/base.h"

struct wall_sampler {
    uint64_t last_ns, due_ns;
    uint64_t random;
};

struct wall_sampler wall_sampler_start(void);

/* Takes a sample if sampler->due_ns has come, about 100 times a second. */
void wall_sampler_run(struct wall_sampler *sampler);
