/* 64 threads parse deeply nested JSON, which makes far more call paths than there is memory for.
 * Then, at each line of input, each makes calls on a path that is new. Prints the calls so far of
 * parse_value and of the whole parser. */
#include <pthread.h>
#include <stdatomic.h>

#include "program.h"

enum {
    THREADS = 64,
    DOCUMENTS = 600,
    DEPTH = 24
};

static atomic_long values, parser_calls;
static atomic_bool is_over;
static pthread_barrier_t barrier;

UNCOUNTED char *write_value(char *out, int depth, unsigned *seed)
{
    if (depth == 0)
        return stpcpy(out, rand_r(seed) % 2 ? "12" : "\"x\"");
    /* A key's first letter picks its handler, as in a parser that knows its schema. */
    int choice = rand_r(seed) % 4;
    out = stpcpy(out, (const char *[]){"[", "{\"a\":", "{\"b\":", "{\"c\":"}[choice]);
    return stpcpy(write_value(out, depth - 1, seed), choice ? "}" : "]");
}

static const char *parse_value(const char *at);

KEPT const char *parse_string(const char *at)
{
    parser_calls++;
    return strchr(at + 1, '"') + 1;
}

#define MEMBER_PARSER(name)                                                                                  \
    KEPT const char *name(const char *at)                                                                    \
    {                                                                                                        \
        parser_calls++;                                                                                      \
        return parse_value(parse_string(at) + 1);                                                            \
    }
MEMBER_PARSER(parse_a)
MEMBER_PARSER(parse_b)
MEMBER_PARSER(parse_c)

KEPT const char *parse_object(const char *at)
{
    parser_calls++;
    return (at[2] == 'a' ? parse_a(at + 1) : at[2] == 'b' ? parse_b(at + 1) : parse_c(at + 1)) + 1;
}

KEPT const char *parse_array(const char *at)
{
    parser_calls++;
    return parse_value(at + 1) + 1;
}

KEPT const char *parse_value(const char *at)
{
    parser_calls++;
    values++;
    return *at == '{'   ? parse_object(at)
           : *at == '[' ? parse_array(at)
           : *at == '"' ? parse_string(at)
                        : at + 2;
}

KEPT void calm_leaf(void)
{
    WORK();
}

KEPT void calm(void)
{
    calm_leaf();
}

KEPT void *run(void *number)
{
    unsigned seed = (unsigned)(size_t)number;
    for (int i = 0; i < DOCUMENTS; i++) {
        char text[8 * DEPTH];
        write_value(text, DEPTH, &seed);
        CHECK(*parse_value(text) == '\0');
    }
    for (;;) {
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        if (is_over)
            return NULL;
        calm();
    }
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run, (void *)i);
    while (!is_over) {
        pthread_barrier_wait(&barrier);
        printf("%ld %ld\n", (long)values, (long)parser_calls);
        fflush(stdout);
        char line[16];
        is_over = !fgets(line, sizeof line, stdin);
        pthread_barrier_wait(&barrier);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
