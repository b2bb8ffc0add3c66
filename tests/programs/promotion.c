/* A loop whose indirect call nearly always reaches `scale`. usage: promotion ROUNDS */
#include "program.h"

typedef unsigned long step(unsigned long);

static unsigned long scale(unsigned long state)
{
    return state * 6364136223846793005UL + 1;
}

static unsigned long fold(unsigned long state)
{
    return state ^ state >> 29;
}

static step *volatile steps[] = {scale, fold};

KEPT unsigned long run(unsigned long rounds)
{
    unsigned long state = 1;
    for (unsigned long round = 0; round < rounds; round++)
        state = steps[round % 50 == 0](state); /* site: step */
    return state;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    printf("%lu\n", run(strtoul(argv[1], NULL, 10)));
    return 0;
}
