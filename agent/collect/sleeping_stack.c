#include "collect/sleeping_stack.h"

#include "base/warning.h"
#include "collect/governor.h"

enum {
    TRIES = 3,
    COPIED_FRAMES = 2 * SAMPLE_MAX_ANCHORS,
};

/* Working space. */
static struct walker walker;
static uint8_t stack_window[4 * KIB];
static struct machine_frame machine_frames[SAMPLE_MAX_DEPTH];
static struct frame counted_frames[1 + COPIED_FRAMES];
static _Alignas(struct sample) uint8_t sample_memory[SAMPLE_MAX_BYTES];

static bool is_stale(const struct thread *thread, const struct frame *frame)
{
    return governor_is_stale(thread->process->governor, thread,
                             frame->fast_id ? frame->fast_id : frame->site.id);
}

/* Copies the innermost of the frames that are sure to have an exit coming. */
static struct counted_calls copy_calls(const struct thread *thread, struct foreign_memory *memory)
{
    const struct stack *hosts = thread->shared ? LOAD_ACQUIRE(thread->shared->stack) : NULL;
    struct stack stack;
    if (!hosts || !memory->copy(memory, &stack, (uintptr_t)hosts, sizeof stack))
        return (struct counted_calls){0};
    uintptr_t top = (uintptr_t)LOAD_RELAXED(stack.top);
    size_t count = MIN((top - (uintptr_t)stack.root) / sizeof(struct frame), COPIED_FRAMES);
    struct frame *root = counted_frames, *kept = root + count + 1;
    if (!count || !memory->copy(memory, root + 1, top - (count - 1) * sizeof *root, count * sizeof *root))
        return (struct counted_calls){0};
    for (ptrdiff_t i = (ptrdiff_t)count; i > 0;) {
        struct frame frame = root[i];
        i -= frame_flags(&frame) & FRAME_INTERRUPTS ? 2 : 1;
        frame.flags = 0;
        if (!is_stale(thread, &frame))
            *--kept = frame;
    }

    const struct process *process = thread->process;
    enum mode mode = process->settings->mode;
    bool are_followed =
        mode == MODE_CALLS || (mode == MODE_AUTO && LOAD_RELAXED(process->view.shared->is_instrumented));
    return (struct counted_calls){kept - 1, root + count, are_followed, NULL};
}

static enum walk_end walk_loaded_code(struct loaded_code *code, const struct counted_calls *calls,
                                      struct trace *trace)
{
    const struct trace none = {0};
    walker.stack = (struct memory_reader){
        .window = stack_window, .window_bytes = sizeof stack_window, .foreign = &code->memory};
    enum walk_end end = sample_walk(&walker, calls, &none, trace);
    for (const struct machine_frame *frame = trace->frames; frame < trace->frames + trace->depth; frame++)
        if (!frame->location.image && loaded_code_relist(code, frame->address))
            return sample_walk(&walker, calls, &none, trace);
    return end;
}

static const struct sample *write_sample(const struct thread *thread, enum task_state state)
{
    struct loaded_code *code = &thread->process->code;
    struct sample *sample = (struct sample *)sample_memory;
    struct trace trace = {.frames = machine_frames, .capacity = SAMPLE_MAX_DEPTH};
    walker.space = loaded_code_enter(code, thread->tid);
    const struct counted_calls calls = copy_calls(thread, &code->memory);
    enum walk_end end =
        state == TASK_ASLEEP && walker.space ? walk_loaded_code(code, &calls, &trace) : WALK_LOST;
    sample_write(sample, &code->space, &calls, &(struct trace){0}, &trace, end);
    sample->is_blocked = state != TASK_ASLEEP;
    sample->labels = thread->shared ? LOAD_RELAXED(thread->shared->labels) : 0;
    return sample;
}

static void warn_of_privilege(const struct process *process)
{
    warning_post(
        WARNING_HIDDEN_STACKS,
        "time asleep in %s is shown as [blocked], because the kernel hides its stacks, as it does after "
        "setuid. To see them, start it with \"emberline run\" as root, or with CAP_SYS_PTRACE",
        process->name);
}

enum wall_state sleeping_stack_read(struct thread *thread, const struct sample **sample)
{
    for (unsigned tries = 0; tries < TRIES; tries++) {
        enum task_state state = tasks_read_state(&thread->process->tasks, thread->tid, &walker.start);
        if (state == TASK_RUNNING)
            return tries ? WALL_UNKNOWN : WALL_RUNNING;
        *sample = write_sample(thread, state);
        /* A thread that has not run has not changed its stack. */
        bool has_run = thread_read_clock(thread);
        if (thread_has_ended(thread))
            return WALL_UNKNOWN;
        if (!has_run && state == TASK_FORBIDDEN && !tasks_main_has_exited(&thread->process->tasks))
            warn_of_privilege(thread->process);
        if (!has_run || state != TASK_ASLEEP)
            return has_run ? WALL_RUNNING : WALL_ASLEEP;
    }
    return WALL_UNKNOWN;
}
