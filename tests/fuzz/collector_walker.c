/* Reads the headers of an image in another process, and walks a stack there. */
#include <string.h>

#include "collector.h"
#include "record/sample.h"

/* As observe/loaded_code.c has a limit. */
#define MOST_COPIES 20000

/* What comes first in the input. The image follows, and the rest is the stack. */
struct layout {
    uint64_t image_start, image_bytes, sp, fp, pc;
    uint64_t libc_helper; /* an offset in the image */
};

static struct {
    struct layout layout;
    const uint8_t *image, *stack;
    size_t stack_bytes;
    struct image headers;
    unsigned copies_left;
} input;

static bool copy_from(const uint8_t *from, size_t size, uint64_t offset, void *to, size_t bytes)
{
    if (offset >= size)
        return false;
    /* A window reads ahead, to the end of a page. */
    memcpy(memset(to, 0, bytes), from + offset, MIN(bytes, size - offset));
    return true;
}

static bool copy(struct foreign_memory *memory, void *to, uintptr_t address, size_t bytes)
{
    (void)memory;
    return input.copies_left && input.copies_left-- &&
           (copy_from(input.image, input.layout.image_bytes, address - input.layout.image_start, to, bytes) ||
            copy_from(input.stack, input.stack_bytes, address - input.layout.sp, to, bytes));
}

static const struct image *find(struct address_space *space, uintptr_t address, struct mapping *mapping)
{
    (void)space;
    uintptr_t start = input.layout.image_start;
    bool is_inside = address - start < input.headers.size_bytes;
    *mapping = is_inside ? (struct mapping){1, start, start + input.headers.size_bytes} : (struct mapping){0};
    return is_inside ? &input.headers : NULL;
}

/* As for a thread that is asleep, with no frame pointer, or one that the kernel has sampled. */
static void walk_and_write(struct address_space *space, bool has_fp)
{
    static struct walker walker;
    static uint8_t window[4 * KIB];
    static struct machine_frame frames[SAMPLE_MAX_DEPTH];
    static _Alignas(struct sample) uint8_t sample[SAMPLE_MAX_BYTES];
    walker = (struct walker){
        .space = space,
        .start = {.pc = input.layout.pc, .pc_is_exact = has_fp},
        .stack = {.window = window, .window_bytes = sizeof window, .foreign = space->foreign},
    };
    registers_set(&walker.start, REGISTER_SP, input.layout.sp);
    if (has_fp)
        registers_set(&walker.start, REGISTER_FP, input.layout.fp);
    input.copies_left = MOST_COPIES;
    struct trace trace = {frames, 0, SAMPLE_MAX_DEPTH}, none = {0};
    struct counted_calls calls = {0};
    enum walk_end end = sample_walk(&walker, &calls, &none, &trace);
    sample_write((struct sample *)sample, space, &calls, &none, &trace, end);
}

void fuzz_walker(const uint8_t *bytes, size_t size)
{
    static struct row_cache rows;
    if (size < sizeof input.layout)
        return;
    memset(&input, 0, sizeof input);
    memcpy(&input.layout, bytes, sizeof input.layout);
    size -= sizeof input.layout;
    input.layout.image_bytes = MIN(input.layout.image_bytes, size);
    input.image = bytes + sizeof input.layout;
    input.stack = input.image + input.layout.image_bytes;
    input.stack_bytes = size - input.layout.image_bytes;
    input.copies_left = MOST_COPIES;

    uint8_t window[KIB];
    uintptr_t start = input.layout.image_start;
    struct foreign_memory memory = {copy};
    struct memory_reader reader = {.window = window, .window_bytes = sizeof window, .foreign = &memory};
    if (!image_read(&input.headers, &reader, start))
        return;
    struct address_space space = {
        .find = find,
        .foreign = &memory,
        .rows = memset(&rows, 0, sizeof rows),
        .landmarks = {.libc_start = start,
                      .libc_code_start = start,
                      .libc_code_end = start + input.headers.size_bytes,
                      .cancellation_helpers = {start + input.layout.libc_helper}},
    };
    walk_and_write(&space, false);
    walk_and_write(&space, true);
}
