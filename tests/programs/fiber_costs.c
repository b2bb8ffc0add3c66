/* usage: fiber_costs FIBERS DEPTH TURNS LIVES. In each life, each fiber goes DEPTH calls deep and waits there
 * for TURNS turns. A turn is two switches and two calls. */
#include "fiber.h"

enum {
    STACK_BYTES = 16 << 10
};

static long depth, turns;

KEPT void wait_io(struct fiber *self)
{
    fiber_yield(self);
    WORK();
}

KEPT void descend(struct fiber *self, long levels)
{
    if (levels > 1)
        descend(self, levels - 1);
    for (long turn = 0; levels <= 1 && turn < turns; turn++)
        wait_io(self);
    WORK();
}

KEPT void serve(struct fiber *self)
{
    descend(self, depth - 2);
    WORK();
}

KEPT void schedule(struct fiber *fiber)
{
    fiber_resume(fiber);
    WORK();
}

int main(int argc, char **argv)
{
    CHECK(argc == 5);
    size_t count = strtoul(argv[1], NULL, 10);
    depth = strtol(argv[2], NULL, 10);
    turns = strtol(argv[3], NULL, 10);
    struct fiber *fibers = calloc(count, sizeof *fibers);
    char *stacks = malloc(count * STACK_BYTES);
    switches_by_hand = true;
    for (long lives = strtol(argv[4], NULL, 10); lives; lives--) {
        for (size_t i = 0; i < count; i++)
            fiber_init(&fibers[i], serve, stacks + i * STACK_BYTES, STACK_BYTES);
        while (!fibers[0].has_ended)
            for (size_t i = 0; i < count; i++)
                schedule(&fibers[i]);
    }
    free(stacks);
    free(fibers);
}
