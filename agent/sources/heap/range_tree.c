#include "sources/heap/range_tree.h"

static uint64_t priority_of(uint16_t number)
{
    return random_next(&(uint64_t){number});
}

static uint16_t *link_towards(struct range_tree *tree, uint16_t number, uintptr_t address)
{
    return &tree->nodes[number].children[tree->nodes[number].range.start < address];
}

struct range_node *range_tree_below(struct range_tree *tree, uintptr_t address)
{
    struct range_node *found = NULL;
    for (uint16_t number = tree->root; number; number = *link_towards(tree, number, address))
        if (tree->nodes[number].range.start < address)
            found = &tree->nodes[number];
    return found;
}

/* 0 if there is none. */
static uint16_t take_number(struct range_tree *tree)
{
    uint16_t number = tree->first_spare;
    if (!number)
        return tree->last_used < RANGE_TREE_MAX ? ++tree->last_used : 0;
    tree->first_spare = tree->nodes[number].children[0];
    return number;
}

bool range_tree_insert(struct range_tree *tree, struct range_node added)
{
    uint16_t number = take_number(tree), *link = &tree->root;
    if (!number)
        return false;
    while (*link && priority_of(*link) > priority_of(number))
        link = link_towards(tree, *link, added.range.start);

    /* It takes the place of a subtree, which is split into its two children. */
    struct range_node *node = &tree->nodes[number];
    *node = added;
    uint16_t *ends[] = {&node->children[0], &node->children[1]};
    for (uint16_t rest = *link; rest;) {
        bool is_higher = tree->nodes[rest].range.start > added.range.start;
        *ends[is_higher] = rest;
        ends[is_higher] = &tree->nodes[rest].children[!is_higher];
        rest = *ends[is_higher];
    }
    *ends[0] = *ends[1] = 0;
    *link = number;
    return true;
}

void range_tree_remove(struct range_tree *tree, struct range_node *node)
{
    uint16_t number = (uint16_t)(node - tree->nodes), *link = &tree->root;
    while (*link != number)
        link = link_towards(tree, *link, node->range.start);

    /* Its two children are merged in its place. */
    uint16_t *rests = node->children;
    while (rests[0] && rests[1]) {
        bool is_higher = priority_of(rests[1]) > priority_of(rests[0]);
        *link = rests[is_higher];
        link = &tree->nodes[*link].children[!is_higher];
        rests[is_higher] = *link;
    }
    *link = rests[0] ? rests[0] : rests[1];
    node->children[0] = tree->first_spare;
    tree->first_spare = number;
}

void range_tree_clear(struct range_tree *tree)
{
    tree->root = tree->first_spare = tree->last_used = 0;
}
