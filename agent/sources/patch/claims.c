#include "sources/patch/claims.h"

#include "record/memory_budget.h"
#include "record/this_process.h"

#define LINE_BYTES 64
#define FIRST_SIZE 256

/* A hash table with open addressing, of the lines that have ever had a claim. */
static struct line {
    uintptr_t number;
    uint64_t claimed; /* a bit for each byte */
} * lines;
static size_t size, count;

static struct line *slot_of(uintptr_t number)
{
    for (size_t at = number * 0x9e3779b97f4a7c15 >> 32;; at++)
        if (!lines[at % size].number || lines[at % size].number == number)
            return &lines[at % size];
}

static bool make_room(void)
{
    if (4 * (count + 2) < 3 * size)
        return true;
    struct line *old = lines;
    size_t old_size = size, new_size = MAX(2 * size, FIRST_SIZE);
    struct line *grown = memory_budget_alloc(&private_pool, PRIORITY_DETAIL, new_size * sizeof *grown, 0);
    if (!grown)
        return false;
    lines = grown;
    size = new_size;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].number)
            *slot_of(old[i].number) = old[i];
    memory_budget_free(&private_pool, old, old_size * sizeof *old);
    return true;
}

static uint64_t bit_of(uintptr_t address)
{
    return (uint64_t)1 << address % LINE_BYTES;
}

bool claims_include(uintptr_t address, size_t bytes)
{
    for (uintptr_t at = address; size && at < address + bytes; at++)
        if (slot_of(at / LINE_BYTES)->claimed & bit_of(at))
            return true;
    return false;
}

bool claims_add(uintptr_t address, size_t bytes)
{
    if (claims_include(address, bytes) || !make_room())
        return false;
    for (uintptr_t at = address; at < address + bytes; at++) {
        struct line *line = slot_of(at / LINE_BYTES);
        count += !line->number;
        *line = (struct line){at / LINE_BYTES, line->claimed | bit_of(at)};
    }
    return true;
}

void claims_remove(uintptr_t address, size_t bytes)
{
    for (uintptr_t at = address; at < address + bytes; at++)
        slot_of(at / LINE_BYTES)->claimed &= ~bit_of(at);
}
