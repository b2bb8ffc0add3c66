/* valued_calls COUNT: calls a tiny function, whose arguments have 8 values each. */
#include <stdlib.h>

struct request {
    long size;
    const char *name;
};

__attribute__((noipa)) long handle(const struct request *request, long number)
{
    return (request->size * 0x10001 + number) & 7;
}

int main(int argc, char **argv)
{
    static const struct request requests[] = {{0, "GET"},  {1, "SET"},  {2, "INCR"}, {3, "LPUSH"},
                                              {4, "LPOP"}, {5, "SADD"}, {6, "HSET"}, {7, "PING"}};
    long sum = 0;
    for (long i = 0, count = argc > 1 ? atol(argv[1]) : 0; i < count; i++)
        sum += handle(&requests[i & 7], i >> 3 & 7);
    return sum < 0;
}
