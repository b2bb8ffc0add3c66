/* libFuzzer's side of collector.h: fuzz_collector --target=NAME [libFuzzer's options] FOLDER.
 * Besides what the sanitizers catch, it aborts if the server would refuse an upload. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collector.h"
#include "import/import.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t most_size);

static void check_upload(const uint8_t *body, size_t size_bytes, int64_t now_ms)
{
    SCOPED_ARENA(arena);
    g_autoptr(GError) error = NULL;
    struct import import;
    struct overrides overrides = {.from_ms = INT64_MIN, .until_ms = INT64_MAX};
    if (!import_profile(&arena, cursor_over(body, size_bytes), &overrides, now_ms, &import, &error)) {
        fprintf(stderr, "broken promise: the server takes every upload: %s\n", error->message);
        abort();
    }
}

static void run_memory(const uint8_t *bytes, size_t size)
{
    fuzz_memory(bytes, size, check_upload);
}

static size_t draw(unsigned *seed, size_t end)
{
    return (size_t)rand_r(seed) % end;
}

static uint64_t *any_word(unsigned *seed, struct memory_line *lines, size_t count)
{
    return &lines[draw(seed, count)].words[draw(seed, G_N_ELEMENTS(lines->words))];
}

/* Copying one word over another is what makes circles, and pointers to the wrong kind of thing. */
static size_t mutate_memory(uint8_t *bytes, size_t size, size_t most_size, unsigned seed)
{
    struct memory_line *lines = (struct memory_line *)bytes;
    size_t count = size / sizeof *lines;
    if (!count)
        return LLVMFuzzerMutate(bytes, size, most_size);
    struct memory_line *line = &lines[draw(&seed, count)];
    if (draw(&seed, 4) == 0 && (count + 1) * sizeof *lines <= most_size) {
        line = memcpy(&lines[count++], line, sizeof *line);
        line->phase = (uint8_t)draw(&seed, MEMORY_PHASES);
        line->offset += draw(&seed, 4) ? 0 : sizeof line->words;
    }
    uint64_t *word = any_word(&seed, line, 1);
    const uint64_t choices[] = {*any_word(&seed, lines, count), *any_word(&seed, lines, count),
                                UINT64_MAX >> draw(&seed, 64), *word ^ (uint64_t)1 << draw(&seed, 64), 0};
    size_t choice = draw(&seed, G_N_ELEMENTS(choices) + 3);
    if (choice < G_N_ELEMENTS(choices))
        *word = choices[choice];
    else
        LLVMFuzzerMutate((uint8_t *)word, sizeof *word, sizeof *word);
    lines->habits = draw(&seed, 32) ? lines->habits : (uint8_t)draw(&seed, 256);
    return count * sizeof *lines;
}

/* Offsets in an ELF file do not survive an insertion, and much of one is padding. */
static size_t mutate_in_place(uint8_t *bytes, size_t size, size_t most_size, unsigned seed)
{
    const size_t window = 16;
    if (size <= window)
        return LLVMFuzzerMutate(bytes, size, most_size);
    size_t at = 0;
    for (unsigned tries = 0; tries < 32 && (!tries || !bytes[at]); tries++)
        at = draw(&seed, size - window);
    LLVMFuzzerMutate(bytes + at, window, window);
    return size;
}

static const struct target {
    const char *option;
    void (*run)(const uint8_t *bytes, size_t size);
    size_t (*mutate)(uint8_t *bytes, size_t size, size_t most_size, unsigned seed);
} targets[] =
    {
        {"--target=memory", run_memory, mutate_memory},
        {"--target=walker", fuzz_walker, mutate_in_place},
        {"--target=symbols", fuzz_symbols, mutate_in_place},
        {"--target=plans", fuzz_plans, mutate_in_place},
},
  *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv) /* NOLINT(readability-non-const-parameter) */
{
    for (size_t i = 0; *argc > 1 && i < G_N_ELEMENTS(targets); i++)
        if (strcmp((*argv)[1], targets[i].option) == 0)
            chosen = &targets[i];
    if (!chosen || !chosen->run) {
        fputs("the first argument must be --target=NAME\n", stderr);
        abort();
    }
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most_size, unsigned seed)
{
    return chosen->mutate(bytes, size, most_size, seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    chosen->run(bytes, size);
    return 0;
}
