#include "record/node.h"

#include <string.h>

#include "base/memory_reader.h"
#include "base/sanitizer.h"
#include "elf/images.h"
#include "record/code.h"
#include "record/this_thread.h"

enum {
    MIN_SLOTS = ARENA_ALIGN / sizeof(struct node *),
    MAX_SLOTS = 1 << 17, /* node_hash has no more bits */
    /* A collision doubles a table until it has this many slots to a child. */
    SPARSE_SLOTS_PER_CHILD = 8,
};

_Static_assert(IMAGES_MAX <= UINT16_MAX, "a node has 16 bits for its image");

struct node no_node;

static struct mapping mapping_of(const struct site *site)
{
    struct mapping mapping = site->kind >= SITE_FUNCTION ? images_find(site->id) : (struct mapping){0};
    if (mapping.image)
        STORE_RELAXED(image_get(mapping.image)->has_nodes, true);
    return mapping;
}

static bool is_readable(const char *text)
{
    return memory_copy(&(char){0}, (uintptr_t)text, 1);
}

struct node *node_reuse_unloaded_child(struct node *parent, const struct site *site)
{
    if (!node_find_child(parent, site->pc, site->id | NODE_UNLOADED))
        return NULL;
    /* Several libraries may have had the same site in turn. */
    uint32_t image = mapping_of(site).image;
    for (uint32_t slot = 0; slot <= LOAD_RELAXED(parent->child_mask); slot++) {
        struct node *child = LOAD_RELAXED(LOAD_RELAXED(parent->children)[slot]);
        if (child->pc == site->pc && child->id == (site->id | NODE_UNLOADED) && child->image == image) {
            child->id = site->id;
            return child;
        }
    }
    return NULL;
}

struct node *node_create(struct arena *arena, struct node *parent, const struct site *site,
                         enum priority priority)
{
    /* A name is copied because the library that holds it may be unloaded before the next report. */
    const char *name = site_has_name(site->kind) ? (const char *)site->id : NULL;
    struct mapping mapping = mapping_of(site);
    /* Or already, if this is a call that longjmp has ended and its path is being rebuilt. */
    if (site->id & NODE_UNLOADED || (name && !image_is_permanent(mapping.image) && !is_readable(name)))
        return NULL;
    size_t name_length = name ? strnlen(name, NODE_NAME_MAX) : 0;
    struct node *node = arena_alloc(arena, sizeof *node + (name ? name_length + 1 : 0), priority);
    if (!node)
        return NULL;
    if (name)
        copy_unseen(node + 1, name, name_length);

    node->image = (uint16_t)mapping.image;
    node->offset = (uint32_t)(site->id - mapping.start);
    if (site_is_automatic(site->kind) && mapping.image) {
        uintptr_t function = code_function_start(site->id - 1);
        node->function_offset = function ? (uint32_t)(function - mapping.start) : node->offset - 1;
    }
    node->pc = site->pc;
    node->id = site->id;
    node->kind = site->kind;
    node->frame_words = site->frame_words;
    node->parent = parent;
    node->min_gap_bytes = INT32_MAX;
    STORE_RELAXED(node->only_child, &no_node);
    STORE_RELAXED(node->children, &node->only_child);
    STORE_RELAXED(node->count, ~NODE_COUNT_MASK); /* The first call is timed. */
    return node;
}

void node_learn_gap(struct node *node, intptr_t gap_bytes)
{
    if (gap_bytes >= INT32_MAX || node_knows_gap(node, (uintptr_t)gap_bytes))
        return;
    intptr_t least = MIN(gap_bytes, node->min_gap_bytes), most = gap_bytes;
    if (node->gap_steps)
        most = MAX(most, node->min_gap_bytes + ((intptr_t)(node->gap_steps - 1) << GAP_STEP_BITS));
    node->min_gap_bytes = (int32_t)least;
    node->gap_steps = (uint16_t)MIN(howmany(most - least, 1 << GAP_STEP_BITS) + 1, UINT16_MAX);
}

/* Takes the first empty slot of the `probes` that start at the child's own. */
static bool table_insert(struct node *_Atomic *table, uint32_t mask, struct node *child, uint32_t probes)
{
    for (uint32_t probe = 0; probe < probes; probe++) {
        struct node *empty = &no_node;
        if (atomic_compare_exchange_strong(&table[(node_hash(child->pc) + probe) & mask], &empty, child))
            return true;
    }
    return false;
}

static bool node_insert(struct node *parent, struct node *child, uint32_t probes)
{
    uint32_t mask = LOAD_RELAXED(parent->child_mask);
    SIGNAL_FENCE();
    if (!table_insert(LOAD_RELAXED(parent->children), mask, child, probes))
        return false;
    parent->child_count++;
    return true;
}

/* The old table stays in the arena: a hook that a signal has interrupted may still be reading it. */
static bool node_grow(struct arena *arena, struct node *parent, enum priority priority)
{
    size_t slots = MAX(2 * ((size_t)LOAD_RELAXED(parent->child_mask) + 1), MIN_SLOTS);
    struct node *_Atomic *table =
        slots <= MAX_SLOTS ? arena_alloc(arena, slots * sizeof *table, priority) : NULL;
    if (!table)
        return false;
    for (size_t slot = 0; slot < slots; slot++)
        STORE_RELAXED(table[slot], &no_node);

    CRITICAL_SECTION(section);
    uint32_t old_mask = LOAD_RELAXED(parent->child_mask), mask = (uint32_t)slots - 1;
    if (old_mask < mask) {
        for (uint32_t slot = 0; slot <= old_mask; slot++) {
            struct node *child = LOAD_RELAXED(LOAD_RELAXED(parent->children)[slot]);
            if (child != &no_node)
                table_insert(table, mask, child, mask + 1);
        }
        STORE_RELAXED(parent->children, table);
        STORE_RELAXED(parent->child_mask, mask);
    }
    return true;
}

bool node_make_room(struct arena *arena, struct node *parent, enum priority priority)
{
    uint32_t children = parent->child_count + 1U;
    if (children == 1 || 2 * children <= LOAD_RELAXED(parent->child_mask) + 1)
        return children <= UINT16_MAX;
    return node_grow(arena, parent, priority);
}

bool node_link(struct arena *arena, struct node *parent, struct node *child, enum priority priority)
{
    if (!node_make_room(arena, parent, priority))
        return false;
    /* A signal handler that links in the middle of this can at worst leave one site with two
     * nodes, which the reporter adds up. */
    while (!node_insert(parent, child, 1)) {
        uint32_t slots = LOAD_RELAXED(parent->child_mask) + 1;
        /* Only for speed, so never out of the reserves. */
        if (slots > SPARSE_SLOTS_PER_CHILD * (uint32_t)parent->child_count ||
            !node_grow(arena, parent, PRIORITY_PATH))
            return node_insert(parent, child, slots);
    }
    return true;
}
