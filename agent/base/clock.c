#include "base/clock.h"

atomic_bool clock_is_coarse;

/* There is no way to ask, but the vDSO is several times as quick. */
bool clock_needs_no_kernel(void)
{
    uint64_t plain_ns = UINT64_MAX, kernels_ns = UINT64_MAX;
    for (int tries = 0; tries < 16; tries++) {
        uint64_t first_ns = clock_now_ns(), second_ns = clock_now_ns();
        clock_cpu_ns(CLOCK_MONOTONIC);
        plain_ns = MIN(plain_ns, second_ns - first_ns);
        kernels_ns = MIN(kernels_ns, clock_now_ns() - second_ns);
    }
    /* The second figure includes a plain reading too. */
    return 5 * plain_ns < 2 * kernels_ns;
}
