/* What the heap's shim calls. `./dev bench heap` measures it. */
#include "sources/heap/heap.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/warning.h"
#include "record/code.h"
#include "record/sample_queue.h"
#include "record/values.h"
#include "sources/heap/byte_sampler.h"
#include "sources/heap/live_blocks.h"
#include "sources/heap/mappings.h"

static _Atomic uintptr_t shim_address; /* once the heap can be profiled */

static void share(struct shared *shared)
{
    uintptr_t address = LOAD_ACQUIRE(shim_address);
    struct live_table *table = address && shared ? pool_alloc(&shared_pool, sizeof *table) : NULL;
    if (!table)
        return;
    const struct segment *shim = images_find_segment(address);
    STORE_RELAXED(shared->heap_shim, shim ? shim->image : IMAGE_NONE);
    STORE_RELEASE(shared->heap, table);
}

static bool begin(uintptr_t address)
{
    if (!mappings_init())
        return false;
    STORE_RELEASE(shim_address, address);
    share(shared_now());
    return !shared_now() || live_table_now();
}

void ember_heap_begin_(bool is_first, bool is_redirected)
{
    KEEP_ERRNO;
    if (!is_first)
        warning_post(WARNING_NO_HEAP,
                     "the heap is not being profiled, because the program has a malloc of its "
                     "own, or its allocator is loaded before libemberline-heap");
    else if (!begin(CALLER_PC()))
        warning_post(WARNING_NO_HEAP, "the heap is not being sampled: out of memory");
    else if (!is_redirected)
        warning_post(WARNING_NO_HEAP, "the heap profile may lack calls to the allocator's own functions, and "
                                      "those of RTLD_DEEPBIND plug-ins, because mprotect has been refused");
}

/* What this source keeps in each recorder. */
struct heap_thread {
    struct byte_sampler sampler;
    uint32_t harvests; /* when its strides were last ended */
};

_Static_assert(sizeof(struct heap_thread) <= RECORDER_SOURCE_BYTES, "it fits in a recorder");

static ALWAYS_INLINE struct byte_sampler *state_of(struct recorder *recorder)
{
    return &((struct heap_thread *)recorder->source_state)->sampler;
}

/* Each harvest empties the value summaries, so the next allocation takes the slow path and comes here. */
static void follow_harvests(struct recorder *recorder)
{
    struct heap_thread *own = (struct heap_thread *)recorder->source_state;
    uint32_t harvests = shared_now() ? LOAD_RELAXED(shared_now()->harvests) : own->harvests;
    if (harvests != own->harvests)
        byte_sampler_restart(&own->sampler);
    own->harvests = harvests;
}

static uint64_t weigh(struct recorder *recorder, uintptr_t return_address, size_t size)
{
    struct heap_load load = {clock_now_ns(), live_count(), sample_queue_eighths(&recorder->shared->queue)};
    return byte_sampler_weigh(state_of(recorder), byte_sampler_stratum(return_address, size), size, &load,
                              &recorder->random);
}

/* Call it in a critical section. */
static void take_sample(struct recorder *recorder, uintptr_t return_address, struct allocation allocation)
{
    /* Rounded at random, so that sums come out right. */
    allocation.objects =
        (allocation.bytes + random_next(&recorder->random) % allocation.size) / allocation.size;
    if (!sampler_take_allocation(host_thread_to_sample(this_thread.registered), return_address, allocation) ||
        !allocation.sample_id)
        shared_count_loss(LOST_VALUES, 1);
}

static HOOK_PART uintptr_t weigh_block(uintptr_t block, size_t size, uintptr_t return_address,
                                       struct recorder *recorder)
{
    uint64_t bytes = block && live_table_now() ? weigh(recorder, return_address, size) : 0;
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
    struct recorder *recorder = recorder_active();
    if (!recorder)
        return block;
    follow_harvests(recorder);
    return sample_block(recorder, block, size, return_address);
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
        shared_count_loss(LOST_VALUES, 1);
}

/* Whether a call about mappings is the program's. In a child of _Fork or clone their lock may be stuck. */
static bool is_followed(uintptr_t return_address)
{
    return LOAD_ACQUIRE(shim_address) && !this_thread.is_ignored && !code_is_agents(return_address) &&
           this_process_is_current();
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
    struct recorder *recorder = kind == MAPPING_USABLE && live_table_now() ? recorder_active() : NULL;
    CRITICAL_SECTION(section);
    if (recorder) {
        follow_harvests(recorder);
        allocation.bytes = weigh(recorder, return_address, allocation.size);
    }
    allocation.sample_id = mappings_add(range, kind, allocation.bytes);
    if (recorder && allocation.bytes)
        take_sample(recorder, return_address, allocation);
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

/* The parent goes on reporting the blocks and mappings that a child inherits. */
static void leave_parent(void)
{
    if (!LOAD_RELAXED(shim_address))
        return;
    live_leave_parent();
    mappings_leave_parent();
}

const struct source heap_source = {.share = share, .leave_parent = leave_parent};
