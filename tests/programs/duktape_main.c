/* usage: duktape_main THREADS ROUNDS FILE. Each thread has an interpreter of its own, which loads the
 * script and prints what its main(ROUNDS) returns. */
#include <duktape.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static char script[1 << 16];
static int rounds;

static void *run(void *unused)
{
    duk_context *context = duk_create_heap_default();
    duk_eval_string_noresult(context, script);
    duk_get_global_string(context, "main");
    duk_push_int(context, rounds);
    duk_call(context, 1);
    puts(duk_to_string(context, -1));
    duk_destroy_heap(context);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[16];
    long count = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    FILE *file = count >= 1 && count <= 16 ? fopen(argv[3], "r") : NULL;
    if (!file || !fread(script, 1, sizeof script - 1, file))
        return 2;
    fclose(file);
    rounds = (int)strtol(argv[2], NULL, 10);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
