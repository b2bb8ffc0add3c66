#include "collect/tries.h"

#include <linux/membarrier.h>
#include <stdalign.h>
#include <string.h>

#include "base/clock.h"
#include "base/sanitizer.h"
#include "collect/governor.h"
#include "collect/nodes.h"

/* How long a thread that has lost its processor in the middle of a value is waited for. Outside, other
 * processes are waiting too. */
#define OWN_BUFFER_WAIT_NS (500 * MILLISECOND_NS)
#define BUFFER_WAIT_NS (50 * MILLISECOND_NS)

/* Where one thread's data goes. */
struct destination {
    struct process *process;
    uint32_t series;       /* with no labels */
    unsigned buffers;      /* a mask of the value buffers to read */
    bool buffer_is_in_use; /* the owner may still be in the buffer: copy it, and leave it as it is */
    struct batch_cell *cell;
    uint64_t weight; /* of a node's histogram */
    double scale;    /* by which that is multiplied */
};

static uint64_t take_count(struct node *node)
{
    uint64_t count = (LOAD_RELAXED(node->count) - node->reported_count) & NODE_COUNT_MASK;
    if (count)
        node->reported_count += count;
    return count;
}

static void take_bucket(void *context, uint32_t bucket, uint64_t weight)
{
    struct destination *to = context;
    if (to->process->batch)
        batch_add_latency(to->process->batch, to->cell, bucket, (uint64_t)((double)weight * to->scale + 0.5));
}

static void visit_blocks(struct destination *to, struct latency *latency,
                         void (*visit)(struct destination *to, struct latency_block *block))
{
    struct latency_block *block = VIEW_OF(&to->process->view, LOAD_ACQUIRE(latency->blocks));
    for (size_t cells = 0; block && cells <= LATENCY_BUCKET_MASK; cells += ARRAY_LEN(block->cells)) {
        visit(to, block);
        block = VIEW_OF(&to->process->view, LOAD_ACQUIRE(block->next));
    }
}

static void weigh_block(struct destination *to, struct latency_block *block)
{
    for (size_t i = 0; i < ARRAY_LEN(block->cells); i++)
        to->weight += LOAD_RELAXED(block->cells[i]) >> LATENCY_BUCKET_BITS;
}

static void take_block(struct destination *to, struct latency_block *block)
{
    latency_drain(block, take_bucket, to);
}

/* If `stand_for` is not 0, the weights are scaled to add up to that many calls. */
static void take_buckets(struct destination *to, struct latency *latency, uint64_t stand_for)
{
    to->weight = 0;
    if (stand_for)
        visit_blocks(to, latency, weigh_block);
    to->scale = to->weight ? (double)stand_for / (double)to->weight : 1;
    visit_blocks(to, latency, take_block);
}

static uint32_t series_of(const struct destination *to, const struct node *node)
{
    return batch_labelled_series(to->process->batch, to->series, nodes_labels(to->process, node));
}

static struct batch_cell *cell_of(const struct destination *to, struct node *node)
{
    uint32_t path = nodes_path(to->process, node);
    return batch_cell(to->process->batch, series_of(to, node), path ? path : PATH_TRUNCATED);
}

static void take_calls(struct destination *to, struct node *node)
{
    governor_note_node(to->process->governor, node);
    uint64_t calls = take_count(node), unwinds = READ_AND_ZERO(node->unwinds),
             timed = READ_AND_ZERO(node->latency.timed);
    if (!(calls | unwinds | timed))
        return;

    struct batch_cell dropped = {0};
    struct batch_cell *cell = to->cell = to->process->batch ? cell_of(to, node) : &dropped;
    cell->metrics[METRIC_CALLS] += calls;
    cell->metrics[METRIC_UNWINDS] += unwinds;
    struct estimate missed = governor_take_missed(to->process->governor, node, calls);
    if (missed.value && to->process->batch)
        batch_add_amount(to->process->batch, batch_key_series(cell->key), batch_key_path(cell->key),
                         METRIC_MISSED_CALLS, missed);
    uint64_t returned = calls - MIN(unwinds, calls) + missed.value,
             stand_for = governor_take_untimed(to->process->governor, node, returned, timed);
    if (timed) {
        take_buckets(to, &node->latency, stand_for ? MAX(stand_for, timed) : 0);
        uint64_t max_ns = READ_AND_ZERO(node->latency.max_ns);
        cell->timed += timed;
        cell->max_ns = MAX(cell->max_ns, max_ns);
    }
    to->cell = NULL;
}

static void add_values(const struct destination *to, const struct node *node, const struct summary *summary)
{
    struct process *process = to->process;
    struct node_site site;
    if (!process->batch)
        return;
    if (nodes_read_site(process, node, &site) && site_is_value(site.kind) &&
        summary_is_valid(summary, site.kind == SITE_TEXT))
        batch_add_values(process->batch, series_of(to, node),
                         nodes_path(process, VIEW_OF(&process->view, node->parent)), &site, summary);
    else
        process->batch->health.lost_values++;
}

static void take_summary(const struct destination *to, const struct node *node, const struct summary *hosts)
{
    alignas(struct summary) char copy[SUMMARY_MAX_BYTES];
    volatile struct summary *head = view_at(&to->process->view, hosts, sizeof *hosts);
    if (!head || !head->total)
        return;
    unsigned capacity = head->capacity;
    bool has_texts = head->has_texts;
    size_t bytes = summary_bytes(capacity, has_texts);
    struct summary *summary = bytes <= sizeof copy ? view_at(&to->process->view, hosts, bytes) : NULL;
    if (!summary)
        return;
    struct summary *taken = memcpy(copy, summary, bytes);
    taken->capacity = (uint8_t)capacity;
    taken->has_texts = has_texts;
    if (!to->buffer_is_in_use)
        summary_init(summary, capacity, has_texts);
    SIGNAL_FENCE();
    add_values(to, node, taken);
}

static void take_values(const struct destination *to, struct node *node)
{
    for (unsigned buffer = 0; buffer < 2; buffer++)
        if (to->buffers & 1U << buffer)
            take_summary(to, node, LOAD_ACQUIRE(node->summaries[buffer]));

    uint64_t only_counted = take_count(node);
    if (only_counted) {
        alignas(struct summary) char memory[SUMMARY_MAX_BYTES];
        struct summary *summary = summary_init(memory, SUMMARY_SMALL, node->kind == SITE_TEXT);
        summary_add_unknown(summary, only_counted);
        add_values(to, node, summary);
    }
}

static void take_node(void *to, struct node *node)
{
    if (site_is_value(node->kind))
        take_values(to, node);
    else
        take_calls(to, node);
}

static const struct trie *trie_of(const struct thread *thread)
{
    return thread->shared ? LOAD_ACQUIRE(thread->shared->trie) : NULL;
}

bool tries_exist(const struct thread *thread)
{
    return trie_of(thread);
}

void tries_take_last(struct thread *thread, uint32_t series)
{
    if (thread->shared)
        SANITIZER_ACQUIRE(&thread->shared->buffers_in_use);
    nodes_each(thread->process, trie_of(thread), take_node,
               &(struct destination){thread->process, series, .buffers = BOTH_BUFFERS});
}

bool tries_has_retired(const struct thread *thread)
{
    if (!thread->shared || LOAD_ACQUIRE(thread->shared->retired_is_read))
        return false;
    const struct trie *retired = LOAD_ACQUIRE(thread->shared->retired);
    /* They are the same in the middle of a renewal. */
    return retired && retired != trie_of(thread);
}

void tries_take_retired(struct thread *thread, uint32_t series)
{
    nodes_each(thread->process, LOAD_ACQUIRE(thread->shared->retired), take_node,
               &(struct destination){thread->process, series, .buffers = BOTH_BUFFERS});
    SANITIZER_RELEASE(&freed_blocks);
    STORE_RELEASE(thread->shared->retired_is_read, true);
}

static void wait_for_buffer(struct destination *to, struct thread *thread, bool is_last)
{
    if (!thread->has_unread_buffer)
        return;
    unsigned old_buffer = 1U << !LOAD_RELAXED(thread->shared->buffer);
    while ((to->buffer_is_in_use = LOAD_ACQUIRE(thread->shared->buffers_in_use) & old_buffer) &&
           clock_now_ns() < thread->buffer_deadline_ns)
        event_sleep(MILLISECOND_NS / 10);
    thread->has_unread_buffer = to->buffer_is_in_use;
    to->buffers = !to->buffer_is_in_use || is_last ? old_buffer : 0;
}

void tries_take(struct thread *thread, uint32_t series, bool is_last)
{
    if (!trie_of(thread))
        return;
    struct destination to = {.process = thread->process, .series = series};
    wait_for_buffer(&to, thread, is_last);
    nodes_each(thread->process, trie_of(thread), take_node, &to);
}

/* After this, each thread either sees its new buffer or is seen to be in one. */
static void make_flip_visible(const struct process *process)
{
    if (process->tasks.is_self && KERNEL(membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 &&
        KERNEL(membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0)
        return;
    /* No processor holds a store back for anything like this long. */
    event_sleep(MILLISECOND_NS);
}

void tries_flip_buffers(struct process *process, uint32_t (*series_of_thread)(struct thread *thread))
{
    uint64_t deadline_ns = clock_now_ns() + (process->tasks.is_self ? OWN_BUFFER_WAIT_NS : BUFFER_WAIT_NS);
    bool has_flipped = false;
    THREADS_EACH(thread, process)
    {
        if (thread->has_unread_buffer)
            tries_take(thread, series_of_thread(thread), false);
        if (!thread->shared || !LOAD_RELAXED(thread->shared->has_values) || thread->has_unread_buffer)
            continue;
        thread->buffer_deadline_ns = deadline_ns;
        STORE_RELEASE(thread->shared->buffer, !LOAD_RELAXED(thread->shared->buffer));
        thread->has_unread_buffer = has_flipped = true;
    }
    if (has_flipped)
        make_flip_visible(process);
}
