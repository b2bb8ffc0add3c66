#include "unwind/cancellation.h"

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
    return cfi_function_before(&(struct memory_reader){.end = UINTPTR_MAX}, index ? libc.start + index : 0,
                               address);
}

/* Bytes that only look like a branch do not lead to the start of a function. */
static void add_callees(uintptr_t function, unsigned levels)
{
    struct memory_reader code = {.start = libc.code->start, .end = libc.code->end};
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
    uintptr_t probe = library ? (uintptr_t)dlsym(library, "vmsplice") : 0;
    if (!(libc.code = images_find_segment(probe)))
        return;
    libc.start = LOAD_RELAXED(image_get(libc.code->image)->start);
    add_callees(probe, HELPER_LEVELS);
}

static bool is_in_helper(const struct machine_frame *frame)
{
    return frame->location.image == libc.code->image && is_helper(libc.start + frame->location.function);
}

static uintptr_t read_call(const struct machine_frame *caller,
                           uintptr_t (*read)(struct memory_reader *, uintptr_t))
{
    uint8_t window[16];
    struct memory_reader code = {.window = window, .window_bytes = sizeof window};
    const struct segment *segment = images_find_segment(caller->address);
    if (segment)
        reader_reset(&code, segment->start, segment->end);
    return read(&code, caller->address + 1);
}

/* A call through a pointer may be to a callback that has ended in a tail call. Where the walker has had to
 * guess a frame, it knows no instruction. */
static bool is_direct_call_in_libc(const struct machine_frame *caller)
{
    return is_in_libc(caller->address) &&
           (!caller->location.pc || is_in_libc(read_call(caller, machine_branch_target)));
}

/* The frame that the program called; or, if libc got there through a pointer, the outermost helper. */
static unsigned find_entry(const struct trace *trace)
{
    unsigned helper = 0, entry = 0;
    while (helper + 1 < trace->depth && is_in_helper(&trace->frames[helper + 1]))
        helper++;
    while (entry + 1 < trace->depth && is_direct_call_in_libc(&trace->frames[entry + 1]))
        entry++;
    return entry + 1 < trace->depth && !is_in_libc(trace->frames[entry + 1].address) ? entry : helper;
}

void cancellation_fold(struct trace *trace)
{
    if (!libc.helper_count || trace->depth < 2 || !is_in_helper(&trace->frames[0]))
        return;
    unsigned leaf = find_entry(trace);
    if (leaf + 1 == trace->depth)
        return;

    /* pthread_join, for one, ends in a tail call, so that only its caller can tell of it. */
    struct machine_frame *entry = &trace->frames[leaf], *caller = entry + 1;
    uintptr_t callee = caller->location.pc ? read_call(caller, machine_callee) : 0;
    if (is_in_libc(callee) && !is_helper(callee))
        entry->location.function = (uint32_t)(callee - libc.start);
    else if (is_in_helper(entry) && is_in_libc(caller->address))
        leaf++;

    /* With no instruction, a debug file adds no inlined frames; with no address, no walk reuses it. */
    trace->frames[leaf].location.pc = 0;
    trace->frames[leaf].address = 0;
    trace_drop_inner(trace, leaf);
}
