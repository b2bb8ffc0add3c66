#include "record/code.h"

#include "elf/dynamic.h"
#include "record/hooks.h"
#include "unwind/walk.h"

/* From packaging/gather.ld. */
extern const char agent_code_start[] __attribute__((weak, visibility("hidden")));
extern const char agent_code_end[] __attribute__((weak, visibility("hidden")));

uintptr_t code_function_start(uintptr_t pc)
{
    struct dl_find_object module;
    if (_dl_find_object((void *)pc, &module) != 0)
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

/* Reads the host's locals, whatever a sanitizer has poisoned between them. */
__attribute__((no_sanitize("address", "thread"))) uint16_t code_frame_words(uintptr_t pc, uintptr_t sp,
                                                                            uintptr_t return_address)
{
#ifdef __x86_64__
    /* The return address tops the frame, so the search cannot run off the stack. An old copy of it
     * among the locals only makes the frame seem smaller. */
    (void)pc;
    const volatile uintptr_t *frame = (const volatile uintptr_t *)sp;
    uint16_t words = 1;
    while (return_address && words < UINT16_MAX && frame[words - 1] != return_address)
        words++;
    return words;
#else
    /* On aarch64 it may be anywhere in the frame, and signed. A caller keeps at least a frame record. */
    (void)sp, (void)return_address;
    size_t words = walk_frame_bytes(pc) / sizeof(uintptr_t);
    return (uint16_t)MIN(MAX(words, 2), UINT16_MAX);
#endif
}
