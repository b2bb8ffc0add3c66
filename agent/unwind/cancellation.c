#include "unwind/cancellation.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <gnu/libc-version.h>
#include <string.h>

/* __syscall_cancel, __internal_syscall_cancel and __syscall_cancel_arch, unless some are inlined. */
#define HELPER_LEVELS 3

static bool is_in_libc(const struct landmarks *marks, uintptr_t address)
{
    return address >= marks->libc_code_start && address < marks->libc_code_end;
}

/* The position of a helper, or else the first free one. */
static unsigned position_of(const struct landmarks *marks, uintptr_t function)
{
    unsigned i = 0;
    while (i < CANCELLATION_MOST_HELPERS && marks->cancellation_helpers[i] &&
           marks->cancellation_helpers[i] != function)
        i++;
    return i;
}

static bool is_helper(const struct landmarks *marks, uintptr_t function)
{
    unsigned position = position_of(marks, function);
    return position < CANCELLATION_MOST_HELPERS && marks->cancellation_helpers[position];
}

static uintptr_t function_at(uintptr_t index, uintptr_t address)
{
    return cfi_function_before(&(struct memory_reader){.end = UINTPTR_MAX}, index, address);
}

/* Bytes that only look like a branch do not lead to the start of a function. */
static void add_callees(struct landmarks *marks, uintptr_t index, uintptr_t function, unsigned levels)
{
    struct memory_reader code = {.start = marks->libc_code_start, .end = marks->libc_code_end};
    for (uintptr_t at = function; levels && is_in_libc(marks, at) && function_at(index, at) == function;
         at++) {
        uintptr_t callee = machine_branch_target(&code, at + 1);
        unsigned position = position_of(marks, callee);
        if (is_in_libc(marks, callee) && function_at(index, callee) == callee && !is_helper(marks, callee) &&
            position < CANCELLATION_MOST_HELPERS) {
            marks->cancellation_helpers[position] = callee;
            add_callees(marks, index, callee, levels - 1);
        }
    }
}

void cancellation_find_helpers(struct landmarks *marks)
{
    void *library =
        strverscmp(gnu_get_libc_version(), "2.41") >= 0 ? dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    /* It does nothing but its system call. */
    uintptr_t probe = library ? (uintptr_t)dlsym(library, "vmsplice") : 0;
    const struct segment *code = images_find_segment(probe);
    if (!code)
        return;
    const struct image *libc = image_get(code->image);
    marks->libc_start = LOAD_RELAXED(libc->start);
    marks->libc_code_start = code->start;
    marks->libc_code_end = code->end;
    add_callees(marks, libc->unwind_index ? marks->libc_start + libc->unwind_index : 0, probe, HELPER_LEVELS);
}

static bool is_in_helper(const struct landmarks *marks, const struct machine_frame *frame)
{
    return is_in_libc(marks, frame->address) &&
           is_helper(marks, marks->libc_start + frame->location.function);
}

static uintptr_t read_call(const struct address_space *space, const struct machine_frame *caller,
                           uintptr_t (*read)(struct memory_reader *, uintptr_t))
{
    uint8_t window[16];
    struct memory_reader code = {.window = window, .window_bytes = sizeof window, .foreign = space->foreign};
    const struct segment *segment = space->foreign ? NULL : images_find_segment(caller->address);
    if (segment)
        reader_reset(&code, segment->start, segment->end);
    return read(&code, caller->address + 1);
}

/* A call through a pointer may be to a callback that has ended in a tail call. Where the walker has had to
 * guess a frame, it knows no instruction. */
static bool is_direct_call_in_libc(const struct address_space *space, const struct machine_frame *caller)
{
    return is_in_libc(&space->landmarks, caller->address) &&
           (!caller->location.pc ||
            is_in_libc(&space->landmarks, read_call(space, caller, machine_branch_target)));
}

/* The frame that the program called; or, if libc got there through a pointer, the outermost helper. */
static unsigned find_entry(const struct address_space *space, const struct trace *trace)
{
    unsigned helper = 0, entry = 0;
    while (helper + 1 < trace->depth && is_in_helper(&space->landmarks, &trace->frames[helper + 1]))
        helper++;
    while (entry + 1 < trace->depth && is_direct_call_in_libc(space, &trace->frames[entry + 1]))
        entry++;
    return entry + 1 < trace->depth && !is_in_libc(&space->landmarks, trace->frames[entry + 1].address)
               ? entry
               : helper;
}

void cancellation_fold(const struct address_space *space, struct trace *trace)
{
    const struct landmarks *marks = &space->landmarks;
    if (trace->depth < 2 || !is_in_helper(marks, &trace->frames[0]))
        return;
    unsigned leaf = find_entry(space, trace);
    if (leaf + 1 == trace->depth)
        return;

    /* pthread_join, for one, ends in a tail call, so that only its caller can tell of it. */
    struct machine_frame *entry = &trace->frames[leaf], *caller = entry + 1;
    uintptr_t callee = caller->location.pc ? read_call(space, caller, machine_callee) : 0;
    if (is_in_libc(marks, callee) && !is_helper(marks, callee))
        entry->location.function = (uint32_t)(callee - marks->libc_start);
    else if (is_in_helper(marks, entry) && is_in_libc(marks, caller->address))
        leaf++;

    /* With no instruction, a debug file adds no inlined frames; with no address, no walk reuses it. */
    trace->frames[leaf].location.pc = 0;
    trace->frames[leaf].address = 0;
    trace_drop_inner(trace, leaf);
}
