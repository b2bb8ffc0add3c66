#include "record/sampler.h"

#include "record/fibers.h"
#include "record/sample_queue.h"

#define FIRST_FRAMES_BYTES (4 * KIB)
/* What a sample touches of the signal stack. */
#define SIGNAL_STACK_BYTES (4 * KIB)

struct sampler_space {
    struct machine_frame *frames; /* for two traces, which take turns */
    size_t frames_bytes;
    struct trace last;
    struct walker walker;
    _Alignas(ucontext_t) uint8_t stack_window[512];
};

static unsigned trace_capacity(const struct sampler_space *space)
{
    return (unsigned)MIN(space->frames_bytes / sizeof *space->frames / 2, SAMPLE_MAX_DEPTH);
}

static bool allow_deeper_traces(struct sampler_space *space)
{
    size_t bytes = MAX(2 * space->frames_bytes, FIRST_FRAMES_BYTES);
    struct machine_frame *frames = trace_capacity(space) < SAMPLE_MAX_DEPTH
                                       ? memory_budget_alloc(&private_pool, PRIORITY_FUNCTION, bytes, 0)
                                       : NULL;
    if (!frames)
        return false;
    memory_budget_free(&private_pool, space->frames, space->frames_bytes);
    space->frames = frames;
    space->frames_bytes = bytes;
    space->last = (struct trace){0};
    return true;
}

/* Returns false if there is no memory. */
static bool make_space(struct sampler *sampler)
{
    if (!sampler->space && memory_budget_take(PRIORITY_FUNCTION, SIGNAL_STACK_BYTES, 0)) {
        sampler->space = memory_budget_alloc(&private_pool, PRIORITY_FUNCTION, sizeof *sampler->space, 0);
        memory_budget_give_back(sampler->space ? 0 : SIGNAL_STACK_BYTES);
    }
    return sampler->space && (sampler->space->frames || allow_deeper_traces(sampler->space));
}

size_t sampler_charged_bytes(const struct sampler *sampler)
{
    return sampler->space ? SIGNAL_STACK_BYTES + sizeof *sampler->space + sampler->space->frames_bytes : 0;
}

void sampler_deinit(struct sampler *sampler)
{
    if (!sampler->space)
        return;
    memory_budget_give_back(sampler_charged_bytes(sampler));
    pool_free(&private_pool, sampler->space->frames, sampler->space->frames_bytes);
    pool_free(&private_pool, sampler->space, sizeof *sampler->space);
}

static void read_own_stack(struct sampler *sampler)
{
    struct walker *walker = &sampler->space->walker;
    walker->space = &own_address_space;
    walker->stack.window = sampler->space->stack_window;
    walker->stack.window_bytes = sizeof sampler->space->stack_window;
    reader_own_stack(&walker->stack, &sampler->stack, walker->start.values[REGISTER_SP]);
}

/* When other signals are due with the timer's, the kernel starts their handlers first. Those have yet to run,
 * and the time is that of the code below. Go sends one to every thread that has waited for a processor. */
static void skip_new_handlers(struct sampler *sampler)
{
    struct walker *walker = &sampler->space->walker;
    for (unsigned signals = 0; signals < NSIG; signals++) {
        uintptr_t address = machine_context_of_new_handler(&walker->start);
        if (!address)
            return;
        read_own_stack(sampler);
        const ucontext_t *context = reader_at(&walker->stack, address, MACHINE_CONTEXT_BYTES);
        if (!context)
            return;
        machine_load_context(&walker->start, context);
    }
}

static bool follows_calls(void)
{
    return recording.mode == MODE_CALLS ||
           (recording.mode == MODE_AUTO && LOAD_RELAXED(recording.is_instrumented));
}

static struct counted_calls calls_of(const struct recorder *recorder)
{
    if (!recorder || LOAD_RELAXED(recorder->stack.top)->sp == FRAME_TAKEN_SP)
        return (struct counted_calls){0};
    const struct stack *stack = &recorder->stack;
    return (struct counted_calls){stack->root, LOAD_RELAXED(stack->top), follows_calls(), recorder,
                                  stack->root->sp};
}

/* They are not to be had while a hook may be moving them. */
static struct counted_calls calls_parked(const struct recorder *recorder, const struct parked_calls *parked)
{
    if (!recorder_is_idle(recorder) || stack_has_interrupted_hook(&recorder->stack) ||
        !sample_can_use(&recorder->stack, parked))
        return (struct counted_calls){0};
    return (struct counted_calls){.root = parked->frames - 1,
                                  .top = parked->frames + parked->count - 1,
                                  .are_followed = follows_calls()};
}

/* The calls of the machine stack that has been walked. Sets `*held` to any fiber that is to be released. */
static struct counted_calls calls_of_trace(const struct recorder *recorder, struct trace *trace,
                                           enum walk_end *end, struct fiber **held)
{
    if (!recorder || !fibers_exist() || *end == WALK_STOPPED || !trace->depth)
        return calls_of(recorder);
    const struct stack *stack = &recorder->stack;
    uintptr_t outer_sp = sample_outer_sp(trace);
    struct fiber *fiber = fibers_find(outer_sp);
    if (fiber)
        *end = sample_end_at_fiber(trace, *end, LOAD_RELAXED(fiber->end));
    enum sample_calls choice = sample_choose_calls(stack, fiber, stack->root->sp, outer_sp);
    if (choice == CALLS_FIBER && fiber && fibers_try_hold(fiber, recorder)) {
        *held = fiber;
        return calls_parked(recorder, &fiber->parked);
    }
    return choice == CALLS_OWN ? calls_parked(recorder, &stack->own_calls)
                               : calls_of(choice == CALLS_CURRENT ? recorder : NULL);
}

/* Walks from where the walker starts, into the frames that the last sample did not use. */
static enum walk_end walk_own_stack(struct sampler *sampler, const struct recorder *recorder,
                                    struct trace *trace)
{
    struct sampler_space *space = sampler->space;
    const struct counted_calls calls = calls_of(recorder);
    read_own_stack(sampler);
    enum walk_end end;
    do {
        unsigned capacity = trace_capacity(space);
        *trace =
            (struct trace){space->frames + (space->last.frames == space->frames ? capacity : 0), 0, capacity};
        end = sample_walk(&space->walker, &calls, &space->last, trace);
    } while (end == WALK_FULL && allow_deeper_traces(space));
    return end;
}

/* `allocation` may be NULL. */
static bool enqueue(const struct sampled_thread *thread, struct trace *trace, enum walk_end end,
                    uint64_t weight_ns, const struct allocation *allocation)
{
    struct fiber *held = NULL;
    const struct counted_calls calls = calls_of_trace(thread->recorder, trace, &end, &held);
    struct trace none = {0}, *last = thread->sampler->space ? &thread->sampler->space->last : &none;
    bool starts_block;
    struct sample *sample =
        sample_queue_reserve(&thread->shared->queue, sample_most_bytes(&calls, trace), &starts_block);
    if (sample)
        sample_write(sample, &own_address_space, &calls, starts_block ? &none : last, trace, end);
    if (held)
        fibers_release(held);
    if (!sample)
        return false;
    sample->labels = this_thread.labels;
    sample->weight_ns = weight_ns;
    if ((sample->is_allocation = allocation != NULL))
        *sample_allocation(sample) = *allocation;
    *last = *trace;
    sample_queue_commit(&thread->shared->queue, sample_bytes(sample));
    return true;
}

const struct trace *sampler_take(struct sampled_thread thread, const ucontext_t *context, uint64_t weight_ns)
{
    struct sampler *sampler = thread.sampler;
    if (make_space(sampler)) {
        struct registers *start = &sampler->space->walker.start;
        machine_load_context(start, context);
        skip_new_handlers(sampler);
        if (recording.follow_stub)
            start->pc = recording.follow_stub(start->pc);
        struct trace trace;
        enum walk_end end = walk_own_stack(sampler, thread.recorder, &trace);
        if (enqueue(&thread, &trace, end, weight_ns, NULL))
            return end == WALK_WHOLE || end == WALK_STOPPED ? &sampler->space->last : NULL;
    }
    atomic_fetch_add(&thread.shared->queue.dropped_ns, weight_ns);
    return NULL;
}

/* Leaves out the frames inside the call. Returns false if that leaves none. */
static bool cut_to_caller(struct trace *trace, uintptr_t return_address)
{
    unsigned caller = 0;
    while (caller < trace->depth && trace->frames[caller].address + 1 != return_address)
        caller++;
    trace_drop_inner(trace, caller);
    return trace->depth > 0;
}

bool sampler_take_allocation(struct sampled_thread thread, uintptr_t return_address,
                             struct allocation allocation)
{
    /* When the collector is far behind, a block goes without its stack, so that the totals stay right. */
    bool is_behind = sample_queue_eighths(&thread.shared->queue) >= 6;
    struct trace trace = {0};
    enum walk_end end = WALK_LOST;
    if (!is_behind && make_space(thread.sampler)) {
        machine_load_here(&thread.sampler->space->walker.start);
        end = walk_own_stack(thread.sampler, thread.recorder, &trace);
    }
    end = cut_to_caller(&trace, return_address) ? end : WALK_LOST;
    return enqueue(&thread, &trace, end, 0, &allocation);
}

struct trace sampler_walk_here(struct sampler *sampler)
{
    struct trace trace = {0};
    if (make_space(sampler)) {
        machine_load_here(&sampler->space->walker.start);
        walk_own_stack(sampler, NULL, &trace);
    }
    return trace;
}
