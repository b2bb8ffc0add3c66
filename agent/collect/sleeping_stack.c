#include "collect/sleeping_stack.h"

#include "base/warning.h"
#include "collect/governor.h"
#include "record/fibers.h"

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

/* Copies the innermost of the `depth` frames up to `top` that are sure to have an exit coming. */
static struct counted_calls copy_calls(const struct thread *thread, uintptr_t top, size_t depth,
                                       uintptr_t end)
{
    struct foreign_memory *memory = &thread->process->code.memory;
    size_t count = MIN(depth, COPIED_FRAMES);
    struct frame *root = counted_frames, *kept = root + count + 1;
    if (!count || !memory->copy(memory, root + 1, top - (count - 1) * sizeof *root, count * sizeof *root) ||
        root[count].sp == FRAME_TAKEN_SP)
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
    return (struct counted_calls){kept - 1, root + count, are_followed, NULL, end};
}

/* Leaves `stack` zeroed if the thread has none. */
static struct counted_calls copy_current(const struct thread *thread, struct stack *stack)
{
    struct foreign_memory *memory = &thread->process->code.memory;
    const struct stack *hosts = thread->shared ? LOAD_ACQUIRE(thread->shared->stack) : NULL;
    if (!hosts || !memory->copy(memory, stack, (uintptr_t)hosts, sizeof *stack)) {
        *stack = (struct stack){.root = NULL};
        return (struct counted_calls){0};
    }
    uintptr_t root = (uintptr_t)stack->root, top = (uintptr_t)LOAD_RELAXED(stack->top),
              end = stack->own_bounds.end;
    if (stack->is_fiber && !memory->copy(memory, &end, root + offsetof(struct frame, sp), sizeof end))
        return (struct counted_calls){0};
    return copy_calls(thread, top, (top - root) / sizeof(struct frame), end);
}

/* The thread may have switched stacks since its last hook. */
static void follow_switch(const struct thread *thread, const struct stack *stack, struct counted_calls *calls,
                          struct trace *trace, enum walk_end *end)
{
    struct foreign_memory *memory = &thread->process->code.memory;
    struct fiber_table table;
    if (!stack->fibers || *end == WALK_STOPPED || !trace->depth ||
        !memory->copy(memory, &table, (uintptr_t)stack->fibers, sizeof table) || !LOAD_RELAXED(table.buckets))
        return;
    struct fiber copy = {0};
    uintptr_t outer_sp = sample_outer_sp(trace);
    const struct fiber *fiber = fibers_find_foreign(memory, &table, outer_sp, &copy);
    if (fiber)
        *end = sample_end_at_fiber(trace, *end, LOAD_RELAXED(copy.end));
    enum sample_calls choice = sample_choose_calls(stack, fiber, calls->end, outer_sp);
    const struct parked_calls *parked = choice == CALLS_OWN ? &stack->own_calls : &copy.parked;
    size_t count = sample_can_use(stack, parked) ? parked->count : 0;
    if (choice != CALLS_CURRENT)
        *calls = copy_calls(thread, (uintptr_t)parked->frames + (count - 1) * sizeof(struct frame), count, 0);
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
    struct stack stack;
    struct counted_calls calls = copy_current(thread, &stack);
    enum walk_end end =
        state == TASK_ASLEEP && walker.space ? walk_loaded_code(code, &calls, &trace) : WALK_LOST;
    follow_switch(thread, &stack, &calls, &trace, &end);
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
