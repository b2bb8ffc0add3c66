#include "plan/scratch.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* No table of a real file is larger. */
#define LARGEST_BLOCK_BYTES (512 * MIB)

struct block {
    struct block *previous, *next;
};

static struct block ring;
static jmp_buf abandoned;

bool scratch_run(void (*work)(void *context), void *context)
{
    volatile bool is_done = false;
    ring = (struct block){&ring, &ring};
    if (!setjmp(abandoned)) {
        work(context);
        is_done = true;
    }
    for (struct block *block = ring.next, *next; block != &ring; block = next) {
        next = block->next;
        free(block);
    }
    return is_done;
}

void scratch_abandon(void)
{
    longjmp(abandoned, 1);
}

void *scratch_resize(void *memory, size_t size_bytes)
{
    struct block *old = memory ? (struct block *)memory - 1 : NULL;
    struct block *block = size_bytes <= LARGEST_BLOCK_BYTES ? realloc(old, sizeof *block + size_bytes) : NULL;
    if (!block)
        scratch_abandon();
    if (!memory)
        *block = (struct block){&ring, ring.next};
    block->previous->next = block->next->previous = block;
    return block + 1;
}

void scratch_free(void *memory)
{
    if (!memory)
        return;
    struct block *block = (struct block *)memory - 1;
    block->previous->next = block->next;
    block->next->previous = block->previous;
    free(block);
}

char *scratch_text(const char *text, size_t length)
{
    char *copy = memcpy(scratch_resize(NULL, length + 1), text, length);
    copy[length] = '\0';
    return copy;
}
