/* One thread's call trie.
 *
 * Only the owner changes it. Every change is safe to interrupt with another from a signal handler,
 * and to abandon by siglongjmp. The reporter walks it meanwhile, from `root` through `next`. */
#pragma once

#include "record/labels.h"
#include "record/node.h"

enum {
    /* Once a function is on a path this many times, further recursion folds onto an ancestor. */
    TRIE_FOLD_AFTER = 8,
    TRIE_MAX_DEPTH = 1024,
};

struct trie {
    struct arena *arena; /* holds everything, this struct too */
    struct node *root;
    /* Calls with no room for their path are counted on a child of this, one for each site, so that
     * per-function counts stay exact; with no room for that either, on this node itself. */
    struct node *truncated;
    atomic_bool has_truncated;
    struct node *_Atomic last;
};

/* Returns NULL if there is no memory. */
struct trie *trie_create(struct pool *pool);
void trie_destroy(struct trie *trie); /* accepts NULL */

/* The node for `site` reached from `parent`, made if need be. Never NULL. */
struct node *trie_child(struct trie *trie, struct node *parent, const struct site *site,
                        enum priority priority);

/* Where the paths that run with these labels start. Never NULL. Those of fibers have nodes of their own, so
 * that the wide gaps of a thread's large stack cannot hide a switch between small ones. */
struct node *trie_base(struct trie *trie, label_set labels, bool is_fiber);

/* Marks the nodes of an image that has been unloaded with NODE_UNLOADED. Any thread. */
void trie_mark_unloaded(struct trie *trie, uint32_t image);

static inline bool trie_is_truncated(const struct trie *trie, const struct node *node)
{
    return node == trie->truncated || node->parent == trie->truncated;
}
