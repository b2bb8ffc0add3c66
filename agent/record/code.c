#include "record/code.h"

#include "elf/dynamic.h"
#include "record/hooks.h"
#include "record/machine_stack.h"
#include "unwind/walk.h"

/* From packaging/gather.ld. */
extern const char agent_code_start[] __attribute__((weak, visibility("hidden")));
extern const char agent_code_end[] __attribute__((weak, visibility("hidden")));

uintptr_t code_function_start(uintptr_t pc)
{
    struct dl_find_object module;
    if (LOAD_RELAXED(images_find_object)((void *)pc, &module) != 0)
        return 0;
    return cfi_function_before(&(struct memory_reader){.end = UINTPTR_MAX}, (uintptr_t)module.dlfo_eh_frame,
                               pc);
}

bool code_is_agents(uintptr_t address)
{
    return (address >= (uintptr_t)agent_code_start && address < (uintptr_t)agent_code_end) ||
           hook_contains(address);
}

struct mapping code_of_agent(void)
{
    struct mapping gathered = {.start = (uintptr_t)agent_code_start, .end = (uintptr_t)agent_code_end};
    return gathered.start ? gathered : images_find((uintptr_t)code_of_agent);
}

bool code_calls_indirectly(uintptr_t return_address, uintptr_t callee)
{
    /* A coroutine's first frame may have any number there. */
    return (images_find_segment(return_address) || link_map_at(return_address)) &&
           machine_calls_indirectly(return_address, callee);
}

#ifdef __x86_64__

enum {
    PAGE_BYTES = 4096,
    PROLOGUE_BYTES = 128,
    SITE_BITS = 12,
};

/* For each of the sites last seen, a key for it above 16 bits: 0 if it is given its function's return
 * address, and otherwise the size of its frame in words. */
static _Atomic uint64_t sites[1 << SITE_BITS];

/* The return address tops the frame. An old copy of it among the locals only makes the frame seem smaller.
 * Returns 0 if it is not below `end`. It reads the host's locals, whatever a sanitizer has poisoned between
 * them. */
__attribute__((no_sanitize("address", "thread"))) static uint16_t search_frame(uintptr_t sp, uintptr_t end,
                                                                               uintptr_t return_address)
{
    const volatile uintptr_t *frame = (const volatile uintptr_t *)sp;
    size_t most = (end - sp) / sizeof *frame, words = 1;
    while (words <= most && words < UINT16_MAX && frame[words - 1] != return_address)
        words++;
    return words <= most ? (uint16_t)words : 0;
}

/* With no unwind rules, each page is tried before it is searched. */
static uint16_t examine_site(uintptr_t sp, uintptr_t return_address)
{
    struct caller caller = machine_stack_find_caller(sp);
    if (caller.sp)
        return caller.pc == return_address ? 0 : (uint16_t)MIN((caller.sp - sp) / sizeof sp, UINT16_MAX);
    uintptr_t end = roundup(sp + 1, PAGE_BYTES);
    for (; !search_frame(sp, end, return_address); end += PAGE_BYTES)
        if (end - sp > UINT16_MAX * sizeof sp - PAGE_BYTES || !memory_copy(&(char){0}, end, 1))
            return 1;
    return 0;
}

/* In a coroutine, clang gives inlined hooks the return address of the call that made it, which is long gone.
 * A search for that would run off the stack. */
uint16_t code_frame_words(uintptr_t id, uintptr_t pc, uintptr_t sp, uintptr_t return_address)
{
    uint16_t words = return_address ? 0 : 1;
    if (words ||
        (pc - id < PROLOGUE_BYTES && (words = search_frame(sp, roundup(sp + 1, PAGE_BYTES), return_address))))
        return words;

    uint64_t hash = (pc ^ (uint64_t)id << 24) * 0x9e3779b97f4a7c15, key = (hash | 1) << 16;
    _Atomic uint64_t *slot = &sites[hash >> (64 - SITE_BITS)];
    uint64_t site = LOAD_RELAXED(*slot);
    if ((site ^ key) > UINT16_MAX)
        STORE_RELAXED(*slot, site = key | examine_site(sp, return_address));
    return (uint16_t)site ? (uint16_t)site : search_frame(sp, UINTPTR_MAX, return_address);
}

#else

/* On aarch64 the return address may be anywhere in the frame, and signed. A caller keeps at least a frame
 * record. */
uint16_t code_frame_words(uintptr_t id, uintptr_t pc, uintptr_t sp, uintptr_t return_address)
{
    (void)id, (void)sp, (void)return_address;
    size_t words = machine_stack_frame_bytes(pc) / sizeof(uintptr_t);
    return (uint16_t)MIN(MAX(words, 2), UINT16_MAX);
}

#endif
