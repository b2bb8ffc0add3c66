#include "base/slots.h"

#include <glib.h>

#define FIRST_COUNT 16

void slots_init(struct slots *slots)
{
    *slots = (struct slots){.all = g_new0(struct slot, FIRST_COUNT),
                            .mask = FIRST_COUNT - 1,
                            .seed = (uint64_t)g_random_int() << 32 | g_random_int()};
}

void slots_deinit(struct slots *slots)
{
    g_free(slots->all);
}

static void grow(struct slots *slots)
{
    size_t mask = 2 * slots->mask + 1;
    struct slot *all = g_new0(struct slot, mask + 1);
    for (const struct slot *old = slots->all; old <= slots->all + slots->mask; old++) {
        if (old->number == 0)
            continue;
        size_t i = old->hash;
        while (all[i & mask].number != 0)
            i++;
        all[i & mask] = *old;
    }
    g_free(slots->all);
    slots->all = all;
    slots->mask = mask;
}

void slots_fill(struct slots *slots, struct slot *free_slot, struct slot with)
{
    *free_slot = with;
    if (++slots->used > slots->mask / 2)
        grow(slots);
}
