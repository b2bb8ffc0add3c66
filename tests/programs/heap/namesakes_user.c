#include <stdio.h>

#include "namesakes.h"

int main(void)
{
    printf("%ld %d\n", tc_new(1, 2, 3, 4, 5, 6, 7, 8), mi_strdup("text"));
    return 0;
}
