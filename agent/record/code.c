#include "record/code.h"

#include <dlfcn.h>
#include <string.h>

/* .eh_frame_hdr in the one encoding that linkers write: version 1, a relative 32-bit pointer, a
 * 32-bit count, and a sorted table of 32-bit offsets from the header. */
static const uint8_t usual_encoding[] = {1, 0x1b, 0x03, 0x3b};

struct eh_frame_hdr {
    uint8_t encoding[4];
    int32_t eh_frame;
    uint32_t count;
    struct {
        int32_t start, description;
    } functions[];
};

uintptr_t code_function_start(uintptr_t pc)
{
    struct dl_find_object module;
    if (_dl_find_object((void *)pc, &module) != 0 || !module.dlfo_eh_frame)
        return 0;
    const struct eh_frame_hdr *header = module.dlfo_eh_frame;
    if (memcmp(header->encoding, usual_encoding, sizeof usual_encoding) != 0)
        return 0;

    intptr_t offset = (intptr_t)(pc - (uintptr_t)header);
    uint32_t low = 0, high = header->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (header->functions[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (uintptr_t)header + (uintptr_t)(intptr_t)header->functions[low - 1].start : 0;
}

/* Reads the host's locals, whatever a sanitizer has poisoned between them. */
__attribute__((no_sanitize("address", "thread"))) uint16_t code_frame_words(uintptr_t sp,
                                                                            uintptr_t return_address)
{
#ifdef __x86_64__
    /* The return address tops the frame, so the search cannot run off the stack. An old copy of it
     * among the locals only makes the frame seem smaller. */
    const volatile uintptr_t *frame = (const volatile uintptr_t *)sp;
    uint16_t words = 1;
    while (return_address && words < UINT16_MAX && frame[words - 1] != return_address)
        words++;
    return words;
#else
    /* On aarch64 it may be anywhere in the frame, and signed. A caller keeps at least a frame record. */
    (void)sp, (void)return_address;
    return 2;
#endif
}
