#include "sources/patch/functions.h"

#include "record/memory_budget.h"

/* Until the governor knows how often a function is called. */
#define FIRST_TIMING_SHIFT 6

struct counted_functions counted_functions;

/* By address, with open addressing. An old one is never freed, since a signal handler may be reading it. */
static struct function_index {
    uint32_t size;
    _Atomic uint32_t slots[]; /* 1 + a number, or 0 */
} * _Atomic by_address;

static _Atomic uint32_t *slot_of(struct function_index *index, uintptr_t address)
{
    for (uint32_t at = (uint32_t)(address * 0x9e3779b97f4a7c15 >> 32);; at++) {
        _Atomic uint32_t *slot = &index->slots[at % index->size];
        uint32_t found = LOAD_ACQUIRE(*slot);
        if (!found || function_at(found - 1)->flat.id == address)
            return slot;
    }
}

struct counted_function *functions_find(uintptr_t address)
{
    struct function_index *index = LOAD_ACQUIRE(by_address);
    uint32_t found = index ? LOAD_ACQUIRE(*slot_of(index, address)) : 0;
    return found && function_at(found - 1)->flat.id == address ? function_at(found - 1) : NULL;
}

static bool make_room(uint32_t number)
{
    struct counted_function **chunk = &counted_functions.chunks[number / FUNCTIONS_PER_CHUNK];
    if (number == FUNCTION_CHUNKS * FUNCTIONS_PER_CHUNK ||
        (!*chunk && !(*chunk = memory_budget_alloc(&private_pool, PRIORITY_DETAIL,
                                                   FUNCTIONS_PER_CHUNK * sizeof **chunk, 0))))
        return false;
    struct function_index *index = LOAD_RELAXED(by_address);
    if (index && number < index->size / 2)
        return true;
    uint32_t words = index ? 2 * (index->size + 1) : FUNCTIONS_PER_CHUNK;
    if (!(index = memory_budget_alloc(&private_pool, PRIORITY_DETAIL, words * sizeof(uint32_t), 0)))
        return false;
    index->size = words - 1;
    FUNCTIONS_EACH (function)
        STORE_RELAXED(*slot_of(index, function->flat.id), function->number + 1);
    STORE_RELEASE(by_address, index);
    return true;
}

struct counted_function *functions_add(uint32_t image, uintptr_t address)
{
    uint32_t number = LOAD_RELAXED(counted_functions.count);
    if (!make_room(number))
        return NULL;
    struct counted_function *function = function_at(number);
    function->flat = (struct flat_function){.id = address, .burst = &function->burst};
    function->number = number;
    function->image = image;
    function->offset = (uint32_t)(address - LOAD_RELAXED(image_get(image)->start));
    STORE_RELEASE(counted_functions.count, number + 1);
    STORE_RELEASE(*slot_of(LOAD_RELAXED(by_address), address), number + 1);
    return function;
}

static struct shared_function *add_shared(const struct counted_function *function)
{
    struct shared_patches *patches = patches_now();
    if (!patches || LOAD_RELAXED(patches->function_count) != function->number)
        return NULL;
    struct shared_function *_Atomic *chunk = &patches->chunks[function->number / FUNCTIONS_PER_CHUNK];
    if (!LOAD_RELAXED(*chunk))
        STORE_RELAXED(*chunk, pool_alloc(&shared_pool, FUNCTIONS_PER_CHUNK * sizeof(struct shared_function)));
    struct shared_function *shown =
        LOAD_RELAXED(*chunk) ? &LOAD_RELAXED(*chunk)[function->number % FUNCTIONS_PER_CHUNK] : NULL;
    if (!shown)
        return NULL;
    shown->image = function->image;
    shown->offset = function->offset;
    shown->has_sleds = function->sleds != NULL;
    shown->is_untimed = function->is_untimed;
    STORE_RELAXED(shown->allowance.timing_shift, FIRST_TIMING_SHIFT);
    STORE_RELAXED(shown->allowance.counting_shift, FIRST_TIMING_SHIFT);
    STORE_RELAXED(shown->allowance.limit, function->sleds ? RARE_ALLOWANCE : FIRST_ALLOWANCE);
    return shown;
}

void function_show(const struct counted_function *function, uint64_t cpu_ns, bool has_gap)
{
    struct shared_function *known = function_shared(function), *shown = known ? known : add_shared(function);
    if (!shown)
        return;
    uint8_t level = LOAD_RELAXED(function->level);
    uint64_t watch = LOAD_RELAXED(shown->watch);
    if (watch % 2 != (level != LEVEL_OFF))
        STORE_RELAXED(shown->watch, watch_toggled(watch, cpu_ns));
    STORE_RELAXED(shown->unpatched_epoch, LOAD_RELAXED(function->unpatched_epoch));
    STORE_RELAXED(shown->refusal, function->refusal);
    STORE_RELAXED(shown->is_pinned, function->is_pinned);
    STORE_RELAXED(shown->level, level);
    if (has_gap)
        STORE_RELAXED(shown->has_gap, true);
    if (!known)
        STORE_RELEASE(patches_now()->function_count, function->number + 1);
}
