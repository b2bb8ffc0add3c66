#include "sources/patch/stubs.h"

#include "sources/patch/code_writer.h"
#include "sources/patch/machine.h"
#include "sources/patch/stub_machine.h"

#define ALIGNMENT 32
#define FIRST_AREA_BYTES (64 * KIB)
#define LARGEST_AREA_BYTES (2 * MIB)
#define MOST_INLINE_BYTES (2 * MIB)

/* A mapping that stubs are added to. It starts with a bit for each place where one may start. */
static struct area {
    uint8_t *start;
    size_t size_bytes, used_bytes;
} areas[1024];
static _Atomic size_t area_count;
static size_t mapped_bytes, built_bytes;

static size_t index_bytes(size_t area_bytes)
{
    return area_bytes / ALIGNMENT / 8;
}

static bool is_in_reach(const struct area *area, uintptr_t site)
{
    uintptr_t start = (uintptr_t)area->start;
    return MAX(site, start + area->size_bytes) - MIN(site, start) < STUB_REACH_BYTES;
}

static struct area *add_area(uintptr_t image_start, uintptr_t site)
{
    size_t count = LOAD_RELAXED(area_count);
    size_t bytes = MIN(MAX(mapped_bytes / 4 / FIRST_AREA_BYTES, 1) * FIRST_AREA_BYTES, LARGEST_AREA_BYTES);
    uintptr_t reach = STUB_REACH_BYTES - bytes - FIRST_AREA_BYTES, low = site - MIN(site, reach);
    errno = ENOMEM;
    uint8_t *start = count < ARRAY_LEN(areas)
                         ? code_map(MAX(image_start - MIN(image_start, bytes), low), low, site + reach, bytes)
                         : NULL;
    if (!start)
        return NULL;
    areas[count] = (struct area){start, bytes, index_bytes(bytes)};
    mapped_bytes += bytes;
    STORE_RELEASE(area_count, count + 1);
    return &areas[count];
}

static struct area *area_with_room(uintptr_t image_start, uintptr_t site)
{
    for (struct area *area = areas + LOAD_RELAXED(area_count); area-- > areas;)
        if (area->used_bytes + STUB_MOST_BYTES <= area->size_bytes && is_in_reach(area, site))
            return area;
    return add_area(image_start, site);
}

bool stubs_have_room_to_inline(void)
{
    return STUB_CAN_INLINE && built_bytes < MOST_INLINE_BYTES;
}

/* Writes the plan's code from `from` up to `to`, and returns where that ends. */
static uint8_t *write_code(uint8_t *at, const struct plan_point *point, uintptr_t image_start, unsigned from,
                           unsigned to)
{
    for (unsigned i = from; i < to; i++)
        at[i - from] = point->code[i];
    for (const struct plan_link *link = point->links; link < point->links + PLAN_LINKS; link++)
        if (link->end > from && link->end <= to)
            stub_link(at + (link->at - from), at + (link->end - from), image_start + link->target);
    return at + (to - from);
}

/* Returns where it ends. */
static uint8_t *write_stub(struct stub *stub, const struct counted_function *function, uintptr_t image_start,
                           const struct plan_point *point)
{
    /* A thread that has called a stub is as good as at the callee's first instruction. */
    *stub = (struct stub){.site = image_start + (point->is_call ? point->links->target : point->offset),
                          .ending_distance = (int32_t)(point->ending - point->offset),
                          .copied_bytes = point->is_call ? 0 : point->copied_bytes,
                          .ending_at = point->ending_at,
                          .has_entry_hook = point->site == 0,
                          .has_exit_hook = point->exit_hook_at != PLAN_NO_HOOK};
    struct stub_hook entry = {function, .number = function->number};
    struct stub_hook exit = {function, .is_exit = true,
                             .number = function->number | (point->is_tail_call ? SLED_IS_TAIL_CALL : 0)};
    unsigned split = MIN(point->exit_hook_at, point->code_bytes);
    uint8_t *code = stub->code, *at = stub->has_entry_hook ? stub_write_hook(code, &entry) : code;
    stub->entry_hook_end = (uint16_t)(at - code);
    at = write_code(at, point, image_start, 0, split);
    stub->exit_hook_start = (uint16_t)(at - code);
    at = stub->has_exit_hook ? stub_write_hook(at, &exit) : at;
    stub->exit_hook_end = (uint16_t)(at - code);
    at = write_code(at, point, image_start, split, point->code_bytes);
    stub->entry_rare_start = (uint16_t)(at - code);
    at = stub->has_entry_hook ? stub_write_rare_part(at, &entry) : at;
    stub->exit_rare_start = (uint16_t)(at - code);
    return stub->has_exit_hook ? stub_write_rare_part(at, &exit) : at;
}

struct stub *stubs_build(const struct counted_function *function, uintptr_t image_start,
                         const struct plan_point *point)
{
    struct area *area = area_with_room(image_start, image_start + point->offset);
    if (!area)
        return NULL;
    size_t place = area->used_bytes / ALIGNMENT;
    if (!code_open_own(&area->start[place / 8], 1))
        return NULL;
    area->start[place / 8] |= (uint8_t)(1 << place % 8);
    struct stub *stub = (struct stub *)(area->start + area->used_bytes);
    if (!code_open_own(stub, STUB_MOST_BYTES))
        return NULL;
    uint8_t *end = write_stub(stub, function, image_start, point);
    __builtin___clear_cache((char *)stub, (char *)end);
    size_t bytes = roundup((size_t)(end - (uint8_t *)stub), ALIGNMENT);
    area->used_bytes += bytes;
    built_bytes += bytes;
    return stub;
}

bool stubs_use_inline(struct stub *stub, bool uses_it)
{
    return (!stub->has_entry_hook || stub_set_inline(stub->code, uses_it)) &&
           (!stub->has_exit_hook || stub_set_inline(stub->code + stub->exit_hook_start, uses_it));
}

static const struct stub *stub_at(uintptr_t address)
{
    for (const struct area *area = areas, *end = areas + LOAD_ACQUIRE(area_count); area < end; area++) {
        size_t offset = address - (uintptr_t)area->start;
        if (offset >= area->size_bytes)
            continue;
        for (size_t place = offset / ALIGNMENT;
             place && place + STUB_MOST_BYTES / ALIGNMENT >= offset / ALIGNMENT; place--)
            if (area->start[place / 8] >> place % 8 & 1)
                return (const struct stub *)(area->start + place * ALIGNMENT);
    }
    return NULL;
}

/* Where the function would be with no patch. Sets `*hook` to where the hook that holds the address starts, or
 * to 0 if the function's own code does. */
static uintptr_t original_of(const struct stub *stub, uintptr_t address, uintptr_t *hook)
{
    size_t offset = address - (uintptr_t)stub->code,
           before_exit = stub->exit_hook_start - stub->entry_hook_end;
    bool is_entry =
        offset < stub->entry_hook_end || (offset >= stub->entry_rare_start && offset < stub->exit_rare_start);
    bool is_exit =
        (offset >= stub->exit_hook_start && offset < stub->exit_hook_end) || offset >= stub->exit_rare_start;
    *hook = is_entry ? (uintptr_t)stub->code : is_exit ? (uintptr_t)stub->code + stub->exit_hook_start : 0;
    size_t done = is_entry ? 0 : offset < stub->exit_hook_start ? offset - stub->entry_hook_end : before_exit;
    if (stub->ending_at && done >= stub->ending_at)
        return stub->site + (uintptr_t)stub->ending_distance + (done - stub->ending_at);
    return stub->site + MIN(done, stub->copied_bytes);
}

uintptr_t stubs_follow(uintptr_t pc)
{
    if (!LOAD_RELAXED(area_count))
        return pc;
    uintptr_t hook, target = stub_jump_target(pc);
    const struct stub *stub = stub_at(pc), *next = stub ? NULL : stub_at(target);
    if (next && (uintptr_t)next->code == target)
        return target;
    uintptr_t original = stub ? original_of(stub, pc, &hook) : pc;
    return stub && hook ? pc : original;
}

bool stubs_leave_hook(struct registers *registers)
{
    uintptr_t address = registers->pc - !registers->pc_is_exact, hook;
    const struct stub *stub = stub_at(address);
    if (!stub)
        return false;
    registers->pc = original_of(stub, address, &hook);
    registers->pc_is_exact = true;
    if (hook)
        stub_undo_hook(registers, address - hook);
    return true;
}
