#include "record/trie.h"

#include "base/sanitizer.h"

static void trie_append(struct trie *trie, struct node *node)
{
    SANITIZER_RELEASE(node);
    /* `last` is only a hint, since a signal handler may have appended after it. */
    struct node *last = LOAD_RELAXED(trie->last), *next = NULL;
    while (!atomic_compare_exchange_strong(&last->next, &next, node)) {
        last = next;
        next = NULL;
    }
    STORE_RELAXED(trie->last, node);
}

struct trie *trie_create(struct pool *pool)
{
    struct arena *arena = arena_create(pool);
    if (!arena)
        return NULL;
    /* An arena's first page has room for these. */
    struct trie *trie = arena_alloc(arena, sizeof *trie, PRIORITY_THREAD);
    trie->arena = arena;
    trie->root = node_create(arena, NULL, &(struct site){.kind = SITE_ROOT}, PRIORITY_THREAD);
    trie->truncated = node_create(arena, trie->root, &(struct site){.kind = SITE_TRUNCATED}, PRIORITY_THREAD);
    STORE_RELAXED(trie->last, trie->root);
    trie_append(trie, trie->truncated);
    return trie;
}

void trie_destroy(struct trie *trie)
{
    if (trie)
        arena_destroy(trie->arena);
}

static struct node *trie_find_or_add(struct trie *trie, struct node *parent, const struct site *site,
                                     unsigned distinct_ids, enum priority priority)
{
    struct node *node = node_find_child(parent, site->pc, site->id);
    if (node || (node = node_reuse_unloaded_child(parent, site)))
        return node;
    /* Room first: a node that could not be linked would be made again on every call. */
    if (!node_make_room(trie->arena, parent, priority) ||
        !(node = node_create(trie->arena, parent, site, priority)))
        return NULL;
    node->distinct_ids = (uint16_t)distinct_ids;
    /* Listed for the reporter before anything can be counted on it. */
    trie_append(trie, node);
    return node_link(trie->arena, parent, node, priority) ? node : NULL;
}

/* The node for `site` under [truncated], or [truncated] itself. */
static struct node *truncated_child(struct trie *trie, const struct site *site)
{
    STORE_RELAXED(trie->has_truncated, true);
    struct node *node = trie_find_or_add(trie, trie->truncated, site, 0, PRIORITY_FUNCTION);
    return node ? node : trie->truncated;
}

struct node *trie_base(struct trie *trie, label_set labels, bool is_fiber)
{
    if (!labels && !is_fiber)
        return trie->root;
    /* Odd, since an empty slot's is 0. */
    struct site site = {.pc = (labels * 0x9e3779b97f4a7c15 >> 32 | 1) + (is_fiber ? 2 : 0),
                        .id = labels,
                        .kind = SITE_LABELS};
    struct node *node = trie_find_or_add(trie, trie->root, &site, 0, PRIORITY_FUNCTION);
    if (!node)
        STORE_RELAXED(trie->has_truncated, true);
    return node ? node : trie->truncated;
}

void trie_mark_unloaded(struct trie *trie, uint32_t image)
{
    /* The owner cannot be at these sites, so either id will do for any probe that passes by. */
    for (struct node *node = trie->root; node; node = LOAD_ACQUIRE(node->next))
        if (node->image == image)
            __atomic_fetch_or(&node->id, NODE_UNLOADED, __ATOMIC_RELAXED);
}

/* Makes the node for a call from `parent`, or finds the one that it folds onto.
 *
 * Recursion folds onto the nearest ancestor that is the same function with the same caller, and
 * only if every function in between is on that ancestor's path too. Each function's calls, self
 * time, total time and callers therefore stay exact; only the depth of the recursion is lost. */
static struct node *trie_extend(struct trie *trie, struct node *parent, const struct site *site,
                                enum priority priority)
{
    unsigned depth = 0, repeats = 0;
    struct node *fold_parent = NULL;
    for (struct node *node = parent; node != trie->root; node = node->parent, depth++) {
        if (node->id != site->id)
            continue;
        repeats++;
        if (!fold_parent && node->parent->id == parent->id && node->distinct_ids == parent->distinct_ids)
            fold_parent = node->parent;
    }

    unsigned distinct_ids = parent->distinct_ids + (repeats == 0);
    if (repeats < TRIE_FOLD_AFTER || !fold_parent)
        return depth < TRIE_MAX_DEPTH ? trie_find_or_add(trie, parent, site, distinct_ids, priority) : NULL;

    struct node *node = trie_find_or_add(trie, fold_parent, site, distinct_ids, priority);
    if (node)
        node_link(trie->arena, parent, node, priority);
    return node;
}

struct node *trie_child(struct trie *trie, struct node *parent, const struct site *site,
                        enum priority priority)
{
    struct node *node = node_find_child(parent, site->pc, site->id);
    if (node)
        return node;

    if (site_is_value(site->kind)) {
        node = trie_find_or_add(trie, parent, site, 0, MAX(priority, PRIORITY_DETAIL));
    } else if (trie_is_truncated(trie, parent)) {
        node = truncated_child(trie, site);
        /* A link puts the next such call on the fast path. A real path gets none, so that it can
         * carry on once there is memory again. */
        if (node != trie->truncated && parent != trie->truncated)
            node_link(trie->arena, parent, node, PRIORITY_DETAIL);
    } else if (arena_has_room(trie->arena, sizeof *node, priority)) {
        node = trie_extend(trie, parent, site, priority);
    }
    return node ? node : truncated_child(trie, site);
}
