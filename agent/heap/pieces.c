#include "heap/pieces.h"

static uint64_t priority_of(uint16_t number)
{
    return random_next(&(uint64_t){number});
}

static uint16_t *link_towards(struct pieces *pieces, uint16_t number, uintptr_t address)
{
    return &pieces->nodes[number].children[pieces->nodes[number].range.start < address];
}

struct piece *pieces_below(struct pieces *pieces, uintptr_t address)
{
    struct piece *found = NULL;
    for (uint16_t number = pieces->root; number; number = *link_towards(pieces, number, address))
        if (pieces->nodes[number].range.start < address)
            found = &pieces->nodes[number];
    return found;
}

/* 0 if there is none. */
static uint16_t take_number(struct pieces *pieces)
{
    uint16_t number = pieces->first_spare;
    if (!number)
        return pieces->last_used < PIECES_MAX ? ++pieces->last_used : 0;
    pieces->first_spare = pieces->nodes[number].children[0];
    return number;
}

bool pieces_insert(struct pieces *pieces, struct piece piece)
{
    uint16_t number = take_number(pieces), *link = &pieces->root;
    if (!number)
        return false;
    while (*link && priority_of(*link) > priority_of(number))
        link = link_towards(pieces, *link, piece.range.start);

    /* It takes the place of a subtree, which is split into its two children. */
    struct piece *node = &pieces->nodes[number];
    *node = piece;
    uint16_t *ends[] = {&node->children[0], &node->children[1]};
    for (uint16_t rest = *link; rest;) {
        bool is_higher = pieces->nodes[rest].range.start > piece.range.start;
        *ends[is_higher] = rest;
        ends[is_higher] = &pieces->nodes[rest].children[!is_higher];
        rest = *ends[is_higher];
    }
    *ends[0] = *ends[1] = 0;
    *link = number;
    return true;
}

void pieces_remove(struct pieces *pieces, struct piece *piece)
{
    uint16_t number = (uint16_t)(piece - pieces->nodes), *link = &pieces->root;
    while (*link != number)
        link = link_towards(pieces, *link, piece->range.start);

    /* Its two children are merged in its place. */
    uint16_t *rests = piece->children;
    while (rests[0] && rests[1]) {
        bool is_higher = priority_of(rests[1]) > priority_of(rests[0]);
        *link = rests[is_higher];
        link = &pieces->nodes[*link].children[!is_higher];
        rests[is_higher] = *link;
    }
    *link = rests[0] ? rests[0] : rests[1];
    piece->children[0] = pieces->first_spare;
    pieces->first_spare = number;
}

void pieces_clear(struct pieces *pieces)
{
    pieces->root = pieces->first_spare = pieces->last_used = 0;
}
