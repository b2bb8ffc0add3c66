#include "record/machine_stack.h"

#include "record/code.h"
#include "unwind/walk.h"

enum {
    MOST_FRAMES = 1024,
    PAGE_BYTES = 4096,
    /* Between a signal's frame and the code that it interrupted, if they share a stack. */
    MOST_SIGNAL_FRAME_BYTES = 32 * 1024,
};

/* Fibers have small stacks, so this is not on the stack. */
struct stack_search {
    struct walker walker;
    struct machine_frame frame;
    uint8_t window[1024];
};

void machine_stack_clean_up(struct recorder *recorder)
{
    struct stack_search *search = recorder->search;
    recorder->search = NULL;
    SIGNAL_FENCE();
    memory_budget_free(&private_pool, search, sizeof *search);
}

/* The page that a hook's caller is running in is sure to be there, and the hook's own frames below it. */
static void begin(struct stack_search *search, struct known_stack *readable, uintptr_t sp)
{
    struct memory_reader *reader = &search->walker.stack;
    uintptr_t here = search->walker.start.values[REGISTER_SP];
    reader->window = search->window;
    reader->window_bytes = sizeof search->window;
    reader_own_stack(reader, readable, here);
    if (!reader->end)
        reader_reset(reader, here, roundup(sp + 1, PAGE_BYTES));
    search->walker.space = &own_address_space;
    walk_begin(&search->walker);
}

/* The collector times the hooks with no unwinder. */
static struct stack_search *create_search(void)
{
    return own_address_space.find
               ? memory_budget_alloc(&private_pool, PRIORITY_THREAD, sizeof(struct stack_search), 0)
               : NULL;
}

size_t machine_stack_frame_bytes(uintptr_t return_address)
{
    size_t bytes = 0;
    if (!own_address_space.find || walk_cached_frame_bytes(return_address, &bytes))
        return bytes;
    struct stack_search *search = create_search();
    bytes = search ? walk_frame_bytes(&search->walker, return_address) : 0;
    memory_budget_free(&private_pool, search, sizeof *search);
    return bytes;
}

struct caller machine_stack_find_caller(uintptr_t sp)
{
    struct stack_search *search = create_search();
    if (!search)
        return (struct caller){0};
    const struct registers *now = &search->walker.now;
    machine_load_here(&search->walker.start);
    begin(search, &(struct known_stack){0}, sp);
    while (walk_step(&search->walker, &search->frame) == WALK_FULL && search->frame.sp < sp)
        continue;
    struct caller caller = {now->pc, now->values[REGISTER_SP]};
    bool is_found = search->frame.sp == sp && caller.sp > sp;
    memory_budget_free(&private_pool, search, sizeof *search);
    return is_found ? caller : (struct caller){0};
}

/* A return address is not enough, since all fibers start from the same one and may lie inside each other. */
static bool runs_in(const struct frame *frame, const struct stack_search *search)
{
    const struct registers *caller = &search->walker.now;
    const struct machine_frame *machine = &search->frame;
    const struct site site = frame_site(frame);
    if (frame->sp + SAME_FRAME_BYTES < machine->sp || machine_plain_address(frame->call_site) != caller->pc)
        return false;
    return frame->sp == machine->sp || site_base(site, frame->sp) == caller->values[REGISTER_SP] ||
           code_function_start(site.pc) == code_function_start(machine->address);
}

/* Whether the machine frame that has just been left holds a call of the shadow stack. Moves `*frame` past
 * those that lie further in. */
static bool holds_call(const struct stack *stack, const struct stack_search *search, struct frame **frame)
{
    for (; *frame != stack->root; *frame = frame_below(*frame)) {
        uintptr_t sp = (*frame)->sp;
        if (stack_is_signal_sp(stack, sp))
            continue;
        if (sp >= search->walker.now.values[REGISTER_SP])
            return false;
        if (runs_in(*frame, search))
            return true;
    }
    return false;
}

/* Unwind rules may lead on to the stack of whoever made or resumed a fiber, as may an old signal frame. */
static bool leaves_stack(struct recorder *recorder, const struct stack_search *search)
{
    uintptr_t from = search->frame.sp, to = search->walker.now.values[REGISTER_SP];
    return to < from || (search->walker.now.pc_is_exact && to - from > MOST_SIGNAL_FRAME_BYTES) ||
           machine_stack_is_own(recorder, from) != machine_stack_is_own(recorder, to);
}

static bool leaves_signal_stack(struct stack *stack, const struct stack_search *search)
{
    return search->walker.now.pc_is_exact && stack_ask_if_signal_sp(stack, search->frame.sp) &&
           !stack_is_signal_sp(stack, search->walker.now.values[REGISTER_SP]);
}

static bool is_threads_entry(const struct machine_frame *frame)
{
    return stack_is_near(frame->sp, main_stack_end()) ||
           (frame->row.kind == ROW_OUTERMOST &&
            frame->location.image == images_find(own_address_space.landmarks.context_start).image);
}

/* Returns how the walk ended, which is WALK_STOPPED at a call of the shadow stack. */
static enum walk_end unwind(struct recorder *recorder, struct stack_search *search,
                            struct machine_stack *found)
{
    struct stack *stack = &recorder->stack;
    struct walker *walker = &search->walker;
    struct frame *frame = LOAD_RELAXED(stack->top);
    machine_load_here(&walker->start);
    begin(search, &recorder->readable_stack, found->sp);

    enum walk_end end = WALK_FULL;
    for (unsigned depth = 0; end == WALK_FULL && depth < MOST_FRAMES; depth++) {
        end = walk_step(walker, &search->frame);
        uintptr_t callers_sp = walker->now.values[REGISTER_SP];
        if (end == WALK_FULL && leaves_signal_stack(stack, search))
            found->sp = callers_sp;
        else if (leaves_stack(recorder, search))
            return WALK_WHOLE;
        else if (callers_sp > search->frame.sp && holds_call(stack, search, &frame))
            return WALK_STOPPED;
        found->end = callers_sp;
    }
    return end;
}

struct machine_stack machine_stack_identify(struct recorder *recorder, uintptr_t sp, uintptr_t base)
{
    if (!recorder->search)
        recorder->search = create_search();
    struct machine_stack found = {.verdict = STACK_CURRENT, .sp = sp, .end = sp};
    enum walk_end end = recorder->search ? unwind(recorder, recorder->search, &found) : WALK_LOST;
    bool is_whole_fiber =
        end == WALK_WHOLE && found.end > found.sp && !is_threads_entry(&recorder->search->frame);
    machine_stack_clean_up(recorder);

    if (found.sp == sp)
        found.end = MAX(found.end, base);
    if (end != WALK_STOPPED)
        found.verdict = is_whole_fiber                             ? STACK_FIBER
                        : machine_stack_is_own(recorder, found.sp) ? STACK_OWN
                                                                   : STACK_FIBER_PART;
    return found;
}
