#include "sample/sampler.h"

#include "record/roster.h"
#include "sample/cpu_timer.h"
#include "sleds/sleds.h"

#define SAMPLER_WRITING (1U << 31)
#define PAGE_BYTES (4 * KIB)
#define SIGNAL_STACK_BYTES (2 * PAGE_BYTES)

enum {
    FIRST_STEPS = 64
};

static size_t bytes_for_steps(size_t steps)
{
    return steps ? SIGNAL_STACK_BYTES + 2 * steps * sizeof(struct step) : 0;
}

size_t sampler_charged_bytes(const struct sampler *sampler)
{
    return sampler->charged_queue_bytes + bytes_for_steps(sampler->charged_steps);
}

static bool allow_deeper_trails(struct sampler *sampler)
{
    uint32_t steps = MAX(2 * sampler->charged_steps, FIRST_STEPS);
    if (steps > SAMPLE_MAX_DEPTH ||
        !budget_take(NEED_FUNCTION, bytes_for_steps(steps) - bytes_for_steps(sampler->charged_steps), 0))
        return false;
    sampler->charged_steps = steps;
    return true;
}

static bool allow_queue_until(struct sampler *sampler, size_t end)
{
    if (end <= sampler->charged_queue_bytes)
        return true;
    end = roundup(end, PAGE_BYTES);
    if (end > SAMPLER_QUEUE_BYTES || !budget_take(NEED_FUNCTION, end - sampler->charged_queue_bytes, 0))
        return false;
    sampler->charged_queue_bytes = (uint32_t)end;
    return true;
}

static void look_at_own_stack(struct sampler *sampler)
{
    struct walker *walker = &sampler->walker;
    walker->stack.window = sampler->stack_window;
    walker->stack.window_bytes = sizeof sampler->stack_window;
    view_own_stack(&walker->stack, &sampler->stack, walker->start.values[REGISTER_SP]);
}

/* When other signals are due with the timer's, the kernel starts their handlers first. Those have yet to run,
 * and the time is that of the code below. Go sends one to every thread that has waited for a processor. */
static void skip_new_handlers(struct sampler *sampler)
{
    struct walker *walker = &sampler->walker;
    for (unsigned signals = 0; signals < NSIG; signals++) {
        uintptr_t address = machine_context_of_new_handler(&walker->start);
        if (!address)
            return;
        look_at_own_stack(sampler);
        const ucontext_t *context = view_at(&walker->stack, address, MACHINE_CONTEXT_BYTES);
        if (!context)
            return;
        machine_load_context(&walker->start, context);
    }
}

/* From where the walker starts, into the steps that the last sample did not use. */
static enum walk_end walk_own_stack(struct sampler *sampler, const struct recorder *recorder,
                                    struct trail *trail)
{
    look_at_own_stack(sampler);
    *trail = (struct trail){.steps = sampler->steps[sampler->last.steps == sampler->steps[0]]};
    enum walk_end end;
    do {
        trail->capacity = sampler->charged_steps;
        end = sample_walk(&sampler->walker, recorder, &sampler->last, trail);
    } while (end == WALK_FULL && allow_deeper_trails(sampler));
    return end;
}

/* All of a sample but its stack. */
struct occasion {
    const struct recorder *recorder;
    label_set labels;
    uint64_t weight_ns;
    const struct allocation *allocation; /* or NULL */
};

static bool enqueue(struct sampler *sampler, const struct occasion *occasion, struct trail *trail,
                    enum walk_end end)
{
    uint32_t at = atomic_fetch_or(&sampler->queue_end, SAMPLER_WRITING);
    bool has_room = allow_queue_until(sampler, at + sample_bytes_for(SAMPLE_MAX_ANCHORS, trail->depth) +
                                                   sizeof(struct allocation));
    if (has_room) {
        struct sample *sample = (struct sample *)(sampler->queue + at);
        sample_write(sample, occasion->recorder, &sampler->last, trail, end);
        sample->labels = occasion->labels;
        sample->weight_ns = occasion->weight_ns;
        if ((sample->is_allocation = occasion->allocation))
            *sample_allocation(sample) = *occasion->allocation;
        sampler->last = *trail;
        at += (uint32_t)sample_bytes(sample);
    }
    PUBLISH(sampler->queue_end, at);
    if (at > SAMPLER_QUEUE_BYTES / 4 && !atomic_exchange(&roster.has_long_queue, true))
        event_post(&roster.chores);
    return has_room;
}

void sampler_take(struct sampler *sampler, const ucontext_t *context, const struct recorder *recorder,
                  label_set labels, uint64_t weight_ns)
{
    if (!sampler->charged_steps && !allow_deeper_trails(sampler)) {
        atomic_fetch_add(&sampler->dropped_ns, weight_ns);
        return;
    }
    machine_load_context(&sampler->walker.start, context);
    skip_new_handlers(sampler);
    sampler->walker.start.pc = sleds_follow_route(sampler->walker.start.pc);
    struct trail trail;
    enum walk_end end = walk_own_stack(sampler, recorder, &trail);
    if (!enqueue(sampler, &(struct occasion){recorder, labels, weight_ns, NULL}, &trail, end))
        atomic_fetch_add(&sampler->dropped_ns, weight_ns);
}

/* Leaves out the frames inside the call. Returns false if that leaves none. */
static bool cut_to_caller(struct trail *trail, uintptr_t return_address)
{
    unsigned caller = 0;
    while (caller < trail->depth && trail->steps[caller].address + 1 != return_address)
        caller++;
    trail_drop_inner(trail, caller);
    return trail->depth > 0;
}

unsigned sampler_queue_eighths(const struct sampler *sampler)
{
    return (PEEK(sampler->queue_end) & ~SAMPLER_WRITING) / (SAMPLER_QUEUE_BYTES / 8);
}

bool sampler_take_allocation(struct sampler *sampler, uintptr_t return_address,
                             const struct recorder *recorder, label_set labels, struct allocation allocation)
{
    /* When the reporter is far behind, a block goes without its stack, so that the totals stay right. */
    bool is_behind = sampler_queue_eighths(sampler) >= 6;
    struct trail trail = {0};
    enum walk_end end = WALK_LOST;
    if (!is_behind && (sampler->charged_steps || allow_deeper_trails(sampler))) {
        machine_load_here(&sampler->walker.start);
        end = walk_own_stack(sampler, recorder, &trail);
    }
    end = cut_to_caller(&trail, return_address) ? end : WALK_LOST;
    return enqueue(sampler, &(struct occasion){recorder, labels, 0, &allocation}, &trail, end);
}

struct trail sampler_walk_here(struct sampler *sampler)
{
    struct trail trail;
    machine_load_here(&sampler->walker.start);
    walk_own_stack(sampler, NULL, &trail);
    return trail;
}

const struct sample *sampler_next(struct sampler *sampler)
{
    uint32_t start = sampler->queue_start;
    if (start == (ACQUIRE(sampler->queue_end) & ~SAMPLER_WRITING)) {
        if (start && atomic_compare_exchange_strong(&sampler->queue_end, &start, 0))
            sampler->queue_start = 0;
        return NULL;
    }
    const struct sample *sample = (const struct sample *)(sampler->queue + start);
    sampler->queue_start += (uint32_t)sample_bytes(sample);
    return sample;
}

void sampler_after_fork(struct sampler *sampler)
{
    POKE(sampler->timer, CPU_TIMER_NONE);
    POKE(sampler->dropped_ns, 0);
    POKE(sampler->queue_end, 0);
    sampler->queue_start = 0;
    sampler->last.depth = 0;
}
