#include "sample/cancellation.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <gnu/libc-version.h>
#include <string.h>

enum {
    /* __syscall_cancel, __internal_syscall_cancel and __syscall_cancel_arch, unless some are inlined. */
    HELPER_LEVELS = 3,
    MOST_HELPERS = 16,
};

static struct {
    const struct segment *code;
    uintptr_t start;
    uintptr_t helpers[MOST_HELPERS];
    unsigned helper_count;
} libc;

static bool is_in_libc(uintptr_t address)
{
    return address >= libc.code->start && address < libc.code->end;
}

static bool is_helper(uintptr_t function)
{
    for (unsigned i = 0; i < libc.helper_count; i++)
        if (libc.helpers[i] == function)
            return true;
    return false;
}

static uintptr_t function_at(uintptr_t address)
{
    uint32_t index = image_get(libc.code->image)->unwind_index;
    return cfi_function_before(&(struct view){.end = UINTPTR_MAX}, index ? libc.start + index : 0, address);
}

/* Bytes that only look like a branch do not lead to the start of a function. */
static void add_callees(uintptr_t function, unsigned levels)
{
    struct view code = {.start = libc.code->start, .end = libc.code->end};
    for (uintptr_t at = function; levels && is_in_libc(at) && function_at(at) == function; at++) {
        uintptr_t callee = machine_branch_target(&code, at + 1);
        if (is_in_libc(callee) && function_at(callee) == callee && !is_helper(callee) &&
            libc.helper_count < MOST_HELPERS) {
            libc.helpers[libc.helper_count++] = callee;
            add_callees(callee, levels - 1);
        }
    }
}

void cancellation_init(void)
{
    void *library =
        strverscmp(gnu_get_libc_version(), "2.41") >= 0 ? dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    /* It does nothing but its system call. */
    uintptr_t specimen = library ? (uintptr_t)dlsym(library, "vmsplice") : 0;
    if (!(libc.code = images_find_segment(specimen)))
        return;
    libc.start = PEEK(image_get(libc.code->image)->start);
    add_callees(specimen, HELPER_LEVELS);
}

static bool is_in_helper(const struct step *step)
{
    return step->place.image == libc.code->image && is_helper(libc.start + step->place.function);
}

static uintptr_t read_call(const struct step *caller, uintptr_t (*read)(struct view *, uintptr_t))
{
    uint8_t window[16];
    struct view code = {.window = window, .window_bytes = sizeof window};
    const struct segment *segment = images_find_segment(caller->address);
    if (segment)
        view_reset(&code, segment->start, segment->end);
    return read(&code, caller->address + 1);
}

/* A call through a pointer may be to a callback that has ended in a tail call. Where the walker has had to
 * guess a frame, it knows no instruction. */
static bool is_direct_call_in_libc(const struct step *caller)
{
    return is_in_libc(caller->address) &&
           (!caller->place.pc || is_in_libc(read_call(caller, machine_branch_target)));
}

/* The frame that the program has called; or, if libc has got there through a pointer, the outermost helper.
 */
static unsigned find_entry(const struct trail *trail)
{
    unsigned helper = 0, entry = 0;
    while (helper + 1 < trail->depth && is_in_helper(&trail->steps[helper + 1]))
        helper++;
    while (entry + 1 < trail->depth && is_direct_call_in_libc(&trail->steps[entry + 1]))
        entry++;
    return entry + 1 < trail->depth && !is_in_libc(trail->steps[entry + 1].address) ? entry : helper;
}

void cancellation_fold(struct trail *trail)
{
    if (!libc.helper_count || trail->depth < 2 || !is_in_helper(&trail->steps[0]))
        return;
    unsigned leaf = find_entry(trail);
    if (leaf + 1 == trail->depth)
        return;

    /* pthread_join, for one, ends in a tail call, so that only its caller can tell of it. */
    struct step *entry = &trail->steps[leaf], *caller = entry + 1;
    uintptr_t callee = caller->place.pc ? read_call(caller, machine_callee) : 0;
    if (is_in_libc(callee) && !is_helper(callee))
        entry->place.function = (uint32_t)(callee - libc.start);
    else if (is_in_helper(entry) && is_in_libc(caller->address))
        leaf++;

    /* With no instruction, a debug file adds nothing that is inlined; with no address, no walk uses it again.
     */
    trail->steps[leaf].place.pc = 0;
    trail->steps[leaf].address = 0;
    trail_drop_inner(trail, leaf);
}
