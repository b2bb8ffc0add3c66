#include "outside/attach/safe_point.h"

#include <sys/mman.h>
#include <sys/ptrace.h>

#include "unwind/walk.h"

#define MOST_FRAMES 1024
#define LARGEST_SIGNAL_FRAME_BYTES (16 * KIB)

static enum file_role role_of(const struct survey *survey, const struct machine_frame *frame)
{
    if (frame->address - survey->stub < stub_bytes())
        return ROLE_OFF_LIMITS;
    return frame->location.image == IMAGE_NONE ? ROLE_PLAIN : survey->roles[frame->location.image - 1];
}

static uintptr_t function_of(const struct survey *survey, const struct machine_frame *frame)
{
    uint32_t image = frame->location.image;
    return image == IMAGE_NONE ? 0 : survey->files[image - 1].start + frame->location.function;
}

/* Most of libc has no names, so any of it may be malloc. The same goes for a program with its own. */
static bool may_be_in_allocator(const struct survey *survey, const struct machine_frame *frame)
{
    return role_of(survey, frame) == ROLE_LIBC || survey->program_has_allocator;
}

static bool is_at_harmless_wait(const struct survey *survey, const struct context *context,
                                const struct machine_frame *innermost)
{
    if (wait_is_for_lock(&context->call))
        return !survey->program_has_allocator && function_of(survey, innermost) == survey->syscall;
    return wait_is_outside_allocator(&context->call, context->has_returned);
}

/* For the frames that a signal has interrupted, whose system call is no longer known. */
static bool is_in_waiting_function(const struct survey *survey, const struct machine_frame *frame,
                                   const struct machine_frame *end)
{
    for (; frame < end && role_of(survey, frame) == ROLE_LIBC; frame++)
        for (size_t i = 0; i < SURVEY_WAITING_FUNCTIONS; i++)
            if (function_of(survey, frame) == survey->waiting_functions[i])
                return true;
    return false;
}

static bool is_signal_frame(const struct survey *survey, const struct machine_frame *frame)
{
    return (frame->row.kind == ROW_COMPLEX || frame->row.kind == ROW_MISSING) &&
           context_is_signal_return(survey->target, frame->address + 1);
}

/* A handler is no reason to wait: PostgreSQL's workers are forked in one, and never leave it. But what it
 * interrupted must be safe too, and on the same stack, since the size of an alternate one is not known. */
static bool is_safe_below_handler(const struct survey *survey, const struct machine_frame *signal_frame,
                                  const struct machine_frame *end)
{
    const struct machine_frame *interrupted = signal_frame + 1;
    return interrupted < end && interrupted->sp - signal_frame->sp <= LARGEST_SIGNAL_FRAME_BYTES &&
           (!may_be_in_allocator(survey, interrupted) || is_in_waiting_function(survey, interrupted, end));
}

/* An allocator's handlers for fork hold its locks while the others run. */
static bool has_safe_frames(const struct survey *survey, const struct trace *trace)
{
    const struct machine_frame *end = trace->frames + trace->depth;
    for (const struct machine_frame *frame = trace->frames; frame < end; frame++)
        if (role_of(survey, frame) == ROLE_OFF_LIMITS || function_of(survey, frame) == survey->fork ||
            (is_signal_frame(survey, frame) && !is_safe_below_handler(survey, frame, end)))
            return false;
    return true;
}

/* glibc puts a thread's descriptor at the top of its stack. A coroutine's stack has no known end. */
static bool has_stack_to_spare(const struct survey *survey, const struct context *context, size_t bytes)
{
    uintptr_t sp = context->registers.values[REGISTER_SP];
    const struct span *span = target_span_at(survey->target, sp);
    return span && span->protection & PROT_WRITE && sp - span->start >= bytes &&
           (span->is_main_stack || (context->thread_pointer > sp && context->thread_pointer < span->end));
}

/* The kernel restarts such a sequence if the thread is preempted in it, but not once it has been elsewhere.
 */
static bool is_in_restartable_sequence(const struct target *target, const struct tracee *tracee, uintptr_t pc)
{
    struct __ptrace_rseq_configuration area = {0};
    uint64_t current = 0;
    struct {
        uint64_t version_and_flags, start, bytes;
    } sequence;
    return ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tracee->tid, sizeof area, &area) > 0 &&
           area.rseq_abi_pointer &&
           target_read(target, area.rseq_abi_pointer + sizeof(uint64_t), &current, sizeof current) &&
           current && target_read(target, current, &sequence, sizeof sequence) &&
           pc - sequence.start < sequence.bytes;
}

bool safe_point_is_here(struct survey *survey, const struct tracee *tracee, const struct context *context,
                        size_t stack_bytes)
{
    if (!has_stack_to_spare(survey, context, stack_bytes) ||
        is_in_restartable_sequence(survey->target, tracee, context->registers.pc))
        return false;

    uint8_t window[4 * KIB];
    struct machine_frame frames[MOST_FRAMES];
    struct trace trace = {frames, 0, MOST_FRAMES};
    struct walker walker = {
        .space = &survey->space,
        .start = context->registers,
        .stack = {.window = window, .window_bytes = sizeof window, .foreign = survey->space.foreign},
    };
    enum walk_end end = walk(&walker, &(struct trace){0}, &trace);
    if (!trace.depth || !has_safe_frames(survey, &trace))
        return false;
    /* Frames that cannot be seen are taken on trust only under a wait. */
    return is_at_harmless_wait(survey, context, frames) ||
           (end == WALK_WHOLE && !may_be_in_allocator(survey, frames));
}
