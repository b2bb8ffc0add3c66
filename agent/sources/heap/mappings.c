#include "sources/heap/mappings.h"

#include <pthread.h>
#include <sys/mman.h>

#include "record/recorder.h"
#include "sources/heap/live_blocks.h"
#include "sources/heap/range_tree.h"

struct tables {
    struct range_tree tree;
    uint16_t spare_samples[LIVE_MAX_MAPPINGS];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tables *tables;
static size_t spare_count;
static uint32_t last_sample;
static _Atomic uint64_t last_stamp;
static uint64_t fork_stamp; /* Samples in ranges with a stamp up to this are the parent's. */

bool mappings_init(void)
{
    void *memory = mmap(NULL, sizeof *tables, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    tables = memory == MAP_FAILED ? NULL : memory;
    return tables;
}

/* The highest node that overlaps a range, or NULL. */
static struct range_node *highest_in(struct range range)
{
    struct range_node *node = range.start < range.end ? range_tree_below(&tables->tree, range.end) : NULL;
    return node && node->range.end > range.start ? node : NULL;
}

static void release(const struct range_node *node, uint64_t bytes)
{
    if (!node->sample || node->stamp <= fork_stamp ||
        atomic_fetch_sub(&live_table_now()->left_bytes[node->sample], bytes) != bytes)
        return;
    live_remove(node->sample);
    tables->spare_samples[spare_count++] = node->sample;
}

static void insert(struct range_node node)
{
    if (range_tree_insert(&tables->tree, node))
        return;
    release(&node, node.range.end - node.range.start);
    shared_count_loss(LOST_VALUES, 1);
}

static void cut_node(struct range_node *node, struct range range)
{
    struct range_node below = *node;
    release(node, MIN(node->range.end, range.end) - MAX(node->range.start, range.start));
    if (node->range.end > range.end)
        node->range.start = range.end;
    else
        range_tree_remove(&tables->tree, node);
    below.range.end = range.start;
    if (below.range.start < below.range.end)
        insert(below);
}

static void cut_out(struct range range, uint64_t stamp)
{
    for (struct range_node *node; (node = highest_in(range));) {
        uintptr_t start = node->range.start;
        if (node->stamp <= stamp)
            cut_node(node, range);
        range.end = start;
    }
}

/* The kernel joins neighbours too, so a program may have any number of them. */
static bool join(const struct range_node *node, uintptr_t neighbour)
{
    struct range_node *other = highest_in((struct range){neighbour, neighbour + 1});
    if (!other || other->sample || other->kind != node->kind)
        return false;
    other->range.start = MIN(other->range.start, node->range.start);
    other->range.end = MAX(other->range.end, node->range.end);
    other->stamp = node->stamp;
    return true;
}

static uint64_t start_sample(struct range_node *node)
{
    uint32_t sample = spare_count ? tables->spare_samples[--spare_count]
                                  : (last_sample < LIVE_MAX_MAPPINGS - 1 ? ++last_sample : 0);
    if (!sample || !live_table_now())
        return 0;
    node->sample = (uint16_t)sample;
    atomic_store(&live_table_now()->left_bytes[sample], node->range.end - node->range.start);
    return live_add(sample);
}

uint64_t mappings_add(struct range range, enum heap_mapping kind, bool is_sampled)
{
    pthread_mutex_lock(&lock);
    cut_out(range, UINT64_MAX);
    struct range_node node = {range, atomic_fetch_add(&last_stamp, 1) + 1, .kind = (uint8_t)kind};
    uint64_t sample_id = is_sampled ? start_sample(&node) : 0;
    if (kind != MAPPING_OTHER && (node.sample || !(join(&node, range.end) || join(&node, range.start - 1))))
        insert(node);
    pthread_mutex_unlock(&lock);
    return sample_id;
}

uint64_t mappings_stamp(void)
{
    return atomic_load(&last_stamp);
}

void mappings_remove(struct range range, uint64_t stamp)
{
    pthread_mutex_lock(&lock);
    cut_out(range, stamp);
    pthread_mutex_unlock(&lock);
}

struct range mappings_find(struct range range, enum heap_mapping kind)
{
    struct range found = {0};
    pthread_mutex_lock(&lock);
    for (const struct range_node *node; !found.end && (node = highest_in(range));
         range.end = node->range.start)
        if (node->kind == kind)
            found = (struct range){MAX(node->range.start, range.start), MIN(node->range.end, range.end)};
    pthread_mutex_unlock(&lock);
    return found;
}

void mappings_leave_parent(void)
{
    /* A thread that was in the middle of a change has not come along. */
    if (pthread_mutex_trylock(&lock) != 0)
        range_tree_clear(&tables->tree);
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    fork_stamp = atomic_load(&last_stamp);
    spare_count = last_sample = 0;
}
