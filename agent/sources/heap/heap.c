/* What the heap's shim calls. `./dev bench heap` measures it. */
#include "sources/heap/heap.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/warning.h"
#include "record/code.h"
#include "record/values.h"
#include "sources/heap/byte_sampler.h"
#include "sources/heap/live_blocks.h"
#include "sources/heap/mappings.h"

static _Atomic uintptr_t shim_address;

void ember_heap_begin_(bool is_first, bool is_redirected)
{
    KEEP_ERRNO;
    STORE_RELAXED(shim_address, CALLER_PC());
    if (!is_first)
        warning_post(WARNING_NO_HEAP,
                     "the heap is not being profiled, because the program has a malloc of its "
                     "own, or its allocator is loaded before libemberline-heap");
    else if (!mappings_init() || !live_init())
        warning_post(WARNING_NO_HEAP, "the heap is not being sampled: out of memory");
    else if (!is_redirected)
        warning_post(WARNING_NO_HEAP, "the heap profile may lack calls to the allocator's own functions, and "
                                      "those of RTLD_DEEPBIND plug-ins, because mprotect has been refused");
}

bool heap_is_shim(uint32_t image)
{
    const struct segment *shim =
        LOAD_RELAXED(shim_address) ? images_find_segment(LOAD_RELAXED(shim_address)) : NULL;
    return shim && shim->image == image;
}

_Static_assert(sizeof(struct byte_sampler) <= RECORDER_STATE_END - RECORDER_STATE_HEAP,
               "it fits in a recorder");

static ALWAYS_INLINE struct byte_sampler *state_of(struct recorder *recorder)
{
    return (struct byte_sampler *)(recorder->source_state + RECORDER_STATE_HEAP);
}

static uint64_t weigh(struct recorder *recorder, uintptr_t return_address, size_t size)
{
    struct heap_load load = {clock_now_ns(), live_count(),
                             sampler_queue_eighths(&this_thread.registered->sampler)};
    return byte_sampler_weigh(state_of(recorder), byte_sampler_stratum(return_address, size), size, &load,
                              &recorder->random);
}

/* Call it in a critical section. */
static void take_sample(struct recorder *recorder, uintptr_t return_address, struct allocation allocation)
{
    /* Rounded at random, so that sums come out right. */
    allocation.objects =
        (allocation.bytes + random_next(&recorder->random) % allocation.size) / allocation.size;
    if (!sampler_take_allocation(&this_thread.registered->sampler, return_address, recorder,
                                 this_thread.labels, allocation) ||
        !allocation.sample_id)
        atomic_fetch_add(&recording.lost_values, 1);
}

static HOOK_PART uintptr_t weigh_block(uintptr_t block, size_t size, uintptr_t return_address,
                                       struct recorder *recorder)
{
    uint64_t bytes = block && live_is_ready() ? weigh(recorder, return_address, size) : 0;
    if (bytes) {
        CRITICAL_SECTION(section);
        take_sample(recorder, return_address,
                    (struct allocation){.size = size, .bytes = bytes, .sample_id = live_add(block)});
    }
    return block;
}

static ALWAYS_INLINE uintptr_t sample_block(struct recorder *recorder, uintptr_t block, size_t size,
                                            uintptr_t return_address)
{
    if (byte_sampler_pass(state_of(recorder), byte_sampler_stratum(return_address, size), size))
        return block;
    return weigh_block(block, size, return_address, recorder);
}

static HOOK_PART uintptr_t note_slowly(uintptr_t block, size_t size, uintptr_t return_address,
                                       enum site_kind kind, uintptr_t sp)
{
    values_record_slowly(return_address, kind, size, 1, sp);
    struct recorder *recorder = this_thread.active;
    return recorder ? sample_block(recorder, block, size, return_address) : block;
}

HOOK uintptr_t ember_heap_allocated_(uintptr_t block, size_t size, uintptr_t return_address,
                                     enum site_kind kind)
{
    struct recorder *recorder = this_thread.active;
    if (LIKELY(recorder && values_record_known(recorder, return_address, kind, size, 1, CALLER_SP())))
        return sample_block(recorder, block, size, return_address);
    if (!recorder && !LOAD_RELAXED(recording.is_on))
        return block;
    return note_slowly(block, size, return_address, kind, CALLER_SP());
}

HOOK uint64_t ember_heap_forget_(uintptr_t block)
{
    return live_remove(block);
}

void ember_heap_recall_(uint64_t sample_id)
{
    if (sample_id && !live_put(sample_id))
        atomic_fetch_add(&recording.lost_values, 1);
}

/* Whether a call about mappings is the program's. In a child of _Fork or clone their lock may be stuck. */
static bool is_followed(uintptr_t return_address)
{
    return live_is_ready() && !this_thread.is_ignored && !code_is_agents(return_address) &&
           registry_is_this_process();
}

static struct range pages_of(uintptr_t start, size_t size)
{
    return (struct range){start, start + roundup(size, (size_t)getpagesize())};
}

static void add_mapping(struct range range, uintptr_t return_address, enum heap_mapping kind, uintptr_t sp)
{
    struct allocation allocation = {.size = range.end - range.start};
    if (kind == MAPPING_USABLE)
        values_record(return_address, SITE_MMAP, allocation.size, 1, sp);
    CRITICAL_SECTION(section);
    if (kind == MAPPING_USABLE && section.active)
        allocation.bytes = weigh(section.active, return_address, allocation.size);
    allocation.sample_id = mappings_add(range, kind, allocation.bytes);
    if (allocation.bytes)
        take_sample(section.active, return_address, allocation);
}

static struct range find_mapping(struct range range, enum heap_mapping kind)
{
    CRITICAL_SECTION(section);
    return mappings_find(range, kind);
}

HOOK void ember_heap_mapped_(uintptr_t start, size_t size, uintptr_t return_address, enum heap_mapping kind)
{
    if (is_followed(return_address))
        add_mapping(pages_of(start, size), return_address, kind, CALLER_SP());
    /* No tail call: this frame marks the time as the agent's. */
    SIGNAL_FENCE();
}

HOOK void ember_heap_protected_(uintptr_t start, size_t size, uintptr_t return_address,
                                enum heap_mapping kind)
{
    if (!is_followed(return_address))
        return;
    enum heap_mapping before = kind == MAPPING_USABLE ? MAPPING_RESERVED : MAPPING_USABLE;
    for (struct range rest = pages_of(start, size), part;
         rest.start < rest.end && (part = find_mapping(rest, before)).end; rest.end = part.start)
        add_mapping(part, return_address, kind, CALLER_SP());
}

HOOK void ember_heap_unmapped_(uintptr_t start, size_t size, uintptr_t return_address, uint64_t stamp)
{
    if (!size || !is_followed(return_address))
        return;
    CRITICAL_SECTION(section);
    mappings_remove(pages_of(start, size), stamp);
}

uint64_t ember_heap_stamp_(void)
{
    return mappings_stamp();
}

HOOK enum heap_mapping ember_heap_mapping_at_(uintptr_t address)
{
    struct range page = pages_of(address, 1);
    if (!is_followed(CALLER_PC()))
        return MAPPING_OTHER;
    if (find_mapping(page, MAPPING_USABLE).end)
        return MAPPING_USABLE;
    return find_mapping(page, MAPPING_RESERVED).end ? MAPPING_RESERVED : MAPPING_OTHER;
}

static void collect_thread(struct sink *sink, struct host_thread *thread, uint64_t elapsed_ns)
{
    (void)sink, (void)elapsed_ns;
    struct recorder *recorder = LOAD_ACQUIRE(thread->recorder);
    if (recorder && live_is_ready())
        recorder_request(recorder, REQUEST_NEW_PERIOD);
}

static void collect(struct sink *sink, uint64_t elapsed_ns)
{
    (void)elapsed_ns;
    sink->has_heap = live_is_ready();
}

static void refresh(struct recorder *recorder, unsigned requests)
{
    if (requests & REQUEST_NEW_PERIOD)
        byte_sampler_restart(state_of(recorder));
}

/* The parent goes on reporting the blocks and mappings that a child inherits. */
static void after_fork(void)
{
    live_after_fork();
    mappings_after_fork();
}

static void reset_thread(struct host_thread *thread)
{
    if (LOAD_RELAXED(thread->recorder))
        *state_of(LOAD_RELAXED(thread->recorder)) = (struct byte_sampler){0};
}

const struct source heap_source = {
    .collect_thread = collect_thread,
    .collect = collect,
    .after_fork = after_fork,
    .thread = {.refresh = refresh, .after_fork = reset_thread},
};
