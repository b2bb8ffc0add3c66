/* Has code in a section of its own, which the link can put anywhere. */
#include "program.h"

KEPT void near_work(void)
{
    burn_cpu_us(100000);
}

KEPT __attribute__((section("far_code"))) void far_work(void)
{
    burn_cpu_us(100000);
    near_work();
    WORK();
}

void plug_in_run(void);

__attribute__((noinline)) void plug_in_run(void)
{
    far_work();
    WORK();
}

int main(void)
{
    plug_in_run();
    return 0;
}
