#include "namesakes.h"

long tc_new(long a, long b, long c, long d, long e, long f, long g, long h)
{
    return a + b + c + d + e + f + g + h;
}

int mi_strdup(const char *text)
{
    return *text != '\0';
}
