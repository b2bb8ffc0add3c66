#include "record/sampler.h"

#define SAMPLER_WRITING (1U << 31)
#define PAGE_BYTES (4 * KIB)
#define SIGNAL_STACK_BYTES (2 * PAGE_BYTES)
#define FIRST_FRAMES 64

static size_t bytes_for_frames(size_t frames)
{
    return frames ? SIGNAL_STACK_BYTES + 2 * frames * sizeof(struct machine_frame) : 0;
}

size_t sampler_charged_bytes(const struct sampler *sampler)
{
    return sampler->charged_queue_bytes + bytes_for_frames(sampler->charged_frames);
}

static bool allow_deeper_traces(struct sampler *sampler)
{
    uint32_t frames = MAX(2 * sampler->charged_frames, FIRST_FRAMES);
    if (frames > SAMPLE_MAX_DEPTH ||
        !memory_budget_take(PRIORITY_FUNCTION,
                            bytes_for_frames(frames) - bytes_for_frames(sampler->charged_frames), 0))
        return false;
    sampler->charged_frames = frames;
    return true;
}

static bool allow_queue_until(struct sampler *sampler, size_t end)
{
    if (end <= sampler->charged_queue_bytes)
        return true;
    end = roundup(end, PAGE_BYTES);
    if (end > SAMPLER_QUEUE_BYTES ||
        !memory_budget_take(PRIORITY_FUNCTION, end - sampler->charged_queue_bytes, 0))
        return false;
    sampler->charged_queue_bytes = (uint32_t)end;
    return true;
}

static void read_own_stack(struct sampler *sampler)
{
    struct walker *walker = &sampler->walker;
    walker->stack.window = sampler->stack_window;
    walker->stack.window_bytes = sizeof sampler->stack_window;
    reader_own_stack(&walker->stack, &sampler->stack, walker->start.values[REGISTER_SP]);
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
        read_own_stack(sampler);
        const ucontext_t *context = reader_at(&walker->stack, address, MACHINE_CONTEXT_BYTES);
        if (!context)
            return;
        machine_load_context(&walker->start, context);
    }
}

/* Walks from where the walker starts, into the array of frames that the last sample did not use. */
static enum walk_end walk_own_stack(struct sampler *sampler, const struct recorder *recorder,
                                    struct trace *trace)
{
    read_own_stack(sampler);
    *trace = (struct trace){.frames = sampler->frames[sampler->last.frames == sampler->frames[0]]};
    enum walk_end end;
    do {
        trace->capacity = sampler->charged_frames;
        end = sample_walk(&sampler->walker, recorder, &sampler->last, trace);
    } while (end == WALK_FULL && allow_deeper_traces(sampler));
    return end;
}

/* All of a sample but its stack. */
struct sample_details {
    const struct recorder *recorder;
    label_set labels;
    uint64_t weight_ns;
    const struct allocation *allocation; /* or NULL */
};

static bool enqueue(struct sampler *sampler, const struct sample_details *details, struct trace *trace,
                    enum walk_end end)
{
    uint32_t at = atomic_fetch_or(&sampler->queue_end, SAMPLER_WRITING);
    bool has_room = allow_queue_until(sampler, at + SAMPLE_BYTES(SAMPLE_MAX_ANCHORS, trace->depth) +
                                                   sizeof(struct allocation));
    if (has_room) {
        struct sample *sample = (struct sample *)(sampler->queue + at);
        sample_write(sample, details->recorder, &sampler->last, trace, end);
        sample->labels = details->labels;
        sample->weight_ns = details->weight_ns;
        if ((sample->is_allocation = details->allocation))
            *sample_allocation(sample) = *details->allocation;
        sampler->last = *trace;
        at += (uint32_t)sample_bytes(sample);
    }
    STORE_RELEASE(sampler->queue_end, at);
    if (at > SAMPLER_QUEUE_BYTES / 4 && !atomic_exchange(&recording.has_long_queue, true))
        event_post(&recording.wakeup);
    return has_room;
}

void sampler_take(struct sampler *sampler, const ucontext_t *context, const struct recorder *recorder,
                  label_set labels, uint64_t weight_ns)
{
    if (!sampler->charged_frames && !allow_deeper_traces(sampler)) {
        atomic_fetch_add(&sampler->dropped_ns, weight_ns);
        return;
    }
    machine_load_context(&sampler->walker.start, context);
    skip_new_handlers(sampler);
    if (recording.follow_stub)
        sampler->walker.start.pc = recording.follow_stub(sampler->walker.start.pc);
    struct trace trace;
    enum walk_end end = walk_own_stack(sampler, recorder, &trace);
    if (!enqueue(sampler, &(struct sample_details){recorder, labels, weight_ns, NULL}, &trace, end))
        atomic_fetch_add(&sampler->dropped_ns, weight_ns);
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

unsigned sampler_queue_eighths(const struct sampler *sampler)
{
    return (LOAD_RELAXED(sampler->queue_end) & ~SAMPLER_WRITING) / (SAMPLER_QUEUE_BYTES / 8);
}

bool sampler_take_allocation(struct sampler *sampler, uintptr_t return_address,
                             const struct recorder *recorder, label_set labels, struct allocation allocation)
{
    /* When the reporter is far behind, a block goes without its stack, so that the totals stay right. */
    bool is_behind = sampler_queue_eighths(sampler) >= 6;
    struct trace trace = {0};
    enum walk_end end = WALK_LOST;
    if (!is_behind && (sampler->charged_frames || allow_deeper_traces(sampler))) {
        machine_load_here(&sampler->walker.start);
        end = walk_own_stack(sampler, recorder, &trace);
    }
    end = cut_to_caller(&trace, return_address) ? end : WALK_LOST;
    return enqueue(sampler, &(struct sample_details){recorder, labels, 0, &allocation}, &trace, end);
}

struct trace sampler_walk_here(struct sampler *sampler)
{
    struct trace trace;
    machine_load_here(&sampler->walker.start);
    walk_own_stack(sampler, NULL, &trace);
    return trace;
}

const struct sample *sampler_next(struct sampler *sampler)
{
    uint32_t start = sampler->queue_start;
    if (start == (LOAD_ACQUIRE(sampler->queue_end) & ~SAMPLER_WRITING)) {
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
    STORE_RELAXED(sampler->dropped_ns, 0);
    STORE_RELAXED(sampler->queue_end, 0);
    sampler->queue_start = 0;
    sampler->last.depth = 0;
}
