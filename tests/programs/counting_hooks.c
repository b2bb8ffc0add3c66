/* The oracle for call counts. Linked with --wrap into a program that is not PIE and has one thread
 * running at a time, it counts each entry on its way to the agent, and prints the counts at exit. */
#include <stdint.h>
#include <stdio.h>

enum {
    SLOTS = 1 << 16
};

static struct {
    void *function;
    unsigned long calls;
} counts[SLOTS];

void __real___cyg_profile_func_enter(void *function, void *call_site);
void __wrap___cyg_profile_func_enter(void *function, void *call_site);

void __wrap___cyg_profile_func_enter(void *function, void *call_site)
{
    uintptr_t slot = (uintptr_t)function % SLOTS;
    while (counts[slot].function && counts[slot].function != function)
        slot = (slot + 1) % SLOTS;
    counts[slot].function = function;
    counts[slot].calls++;
    /* A tail call, so that the agent still sees who called. */
    __real___cyg_profile_func_enter(function, call_site);
}

__attribute__((destructor)) static void print_counts(void)
{
    for (int slot = 0; slot < SLOTS; slot++)
        if (counts[slot].function)
            fprintf(stderr, "%p %lu\n", counts[slot].function, counts[slot].calls);
}
