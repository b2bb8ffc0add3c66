/* Calls functions with values that the tests know. Each runs ROUNDS times. */
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define ROUNDS 100

volatile long sink, zero;

enum mood {
    GLOOMY = -2,
    CALM = 0,
    MERRY = 200,
    JOLLY = 200
};
typedef enum __attribute__((packed)) {
    LOW = 1,
    HIGH = 250
} level;

struct pair {
    int first;
    short second;
    long third;
};

struct mixed {
    double weight;
    int count;
};

struct large {
    long words[5];
};

typedef struct client {
    int argc;
    const char **argv;
    struct client *next;
    struct pair pair;
    unsigned low : 3;
    int middle : 9;
    unsigned long wide : 40;
    union {
        uint16_t port;
        struct {
            uint8_t port_low, port_high;
        };
    };
    char tag[4], after_tag[4];
    short grid[2][3];
    double load;
    int (*handler)(int);
    _Atomic int users;
} client;

KEPT int scalars(int whole, signed char tiny, unsigned short small, uint64_t huge, bool flag)
{
    sink = whole + tiny + small + (long)huge + flag;
    return whole - 1;
}

KEPT void many(long a, long b, long c, long d, long e, long f, long g, long h, int i, const char *j)
{
    sink = a + b + c + d + e + f + g + h + i + *j;
}

KEPT struct large after_others(double ratio, struct mixed mixed, struct large large, struct pair pair,
                               int last)
{
    sink = (long)(ratio + mixed.weight) + mixed.count + large.words[3] + pair.first + pair.second +
           pair.third + last;
    return large;
}

KEPT struct pair make_pair(int first)
{
    return (struct pair){first, (short)sink, first + 2};
}

KEPT level feel(enum mood mood, level level)
{
    sink = mood;
    return level;
}

KEPT int on_request(int number)
{
    return number + (int)zero;
}

KEPT client *serve(client *c)
{
    sink = c->argc;
    return c->next;
}

KEPT void inspect(client *c)
{
    sink = (long)c;
}

KEPT void point(const int *number, const char *text, void *anything)
{
    sink = (long)number + (long)text + (long)anything;
}

KEPT int pass_on(int number)
{
    return number % 2 ? on_request(number) : 7;
}

KEPT void overwrite(int changed, int other)
{
    sink = changed;
    changed = other;
    sink = changed;
}

/* clang has its caller pass anything in the register of the first two fields. */
KEPT void use_half(struct pair pair)
{
    sink = pair.third;
}

/* An optimiser drops the first two, and so the third comes in the first register. */
static __attribute__((noinline)) int local(__attribute__((unused)) int unused, int fixed, int real)
{
    sink = real * fixed;
    return real;
}

/* The last bytes before a page that cannot be read. */
static char *at_edge(const char *bytes, size_t count)
{
    size_t page = (size_t)getpagesize();
    char *start = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start + page, page, PROT_NONE);
    return memcpy(start + page - count, bytes, count);
}

int main(void)
{
    static const char *words[] = {"SET", "key"};
    static client last = {.argc = 5};
    static client first = {2,
                           words,
                           &last,
                           {-7, 8, 9},
                           5,
                           -200,
                           1UL << 39,
                           {0x1234},
                           "abcd",
                           "efg",
                           {{1, 2, 3}, {4, 5, -6}},
                           0.5,
                           on_request,
                           11};
    char *whole = at_edge("edge", 5), *endless = at_edge("more", 4), lengthy[100] = "";
    memset(lengthy, 'x', sizeof lengthy - 1);
    for (int i = 0; i < ROUNDS; i++) {
        long z = zero;
        /* NOLINTBEGIN(bugprone-narrowing-conversions): z only keeps the values from being constants. */
        errno = EDOM;
        sink = scalars(-5 + z, -6 + z, 65000 + z, i % 4 ? 3 : UINT64_MAX, i % 10 == 0);
        many(1 + z, 2 + z, 3 + z, 4 + z, 5 + z, 6 + z, 7 + z, 8 + z, -9 + z, lengthy + z);
        sink = after_others(z, (struct mixed){1, 21 + z}, (struct large){{0, 0, 0, 22 + z}},
                            (struct pair){23 + z, -24, 25}, 26 + z)
                   .words[3];
        sink = make_pair(30 + z).third;
        sink = feel(i < 50 ? GLOOMY : i < 90 ? MERRY : -77, i % 2 ? HIGH : 251);
        sink = (long)serve(&first + z);
        client *const clients[] = {&first, NULL, (client *)(endless + 4), (client *)-8};
        inspect(clients[i % 4]);
        const char *const texts[] = {whole, endless, NULL, ""};
        point(&first.argc + z, texts[i % 4], &first.pair + z);
        sink = pass_on(i);
        overwrite(40 + z, 41 + z);
        use_half((struct pair){42 + z, 43, 44 + z});
        local(i, 6, 50 + z);
        /* NOLINTEND(bugprone-narrowing-conversions) */
        if (errno != EDOM)
            abort();
    }
    return 0;
}
