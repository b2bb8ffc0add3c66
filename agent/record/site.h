/* A place in the host's code that calls a hook. */
#pragma once

#include "base/base.h"

/* Programs that were linked with shims/copies.c hold some of these numbers: add only at the end. */
enum site_kind {
    SITE_ROOT,
    SITE_TRUNCATED,
    SITE_LABELS, /* a child of the root, under which is all that ran with the labels in its id */
    SITE_FUNCTION,
    SITE_SCOPE,

    /* Values that the source names. */
    SITE_INTEGER,
    SITE_TARGET,
    SITE_TEXT,

    /* Values of one call, which is known by its return address. */
    SITE_INDIRECT_CALL,
    SITE_ARGUMENT,
    SITE_MEMCPY,
    SITE_MEMMOVE,
    SITE_MEMSET,
    SITE_MEMCMP,
    SITE_MALLOC,
    SITE_CALLOC,
    SITE_REALLOC,
    SITE_ALIGNED_ALLOC,
    SITE_NEW,
    SITE_MMAP,

    SITE_ANY_CALLER, /* the parent of the functions of record/flat.h */
    SITE_KINDS,
};

/* A function that is inlined in several places has a site, and so a node, for each; the reporter adds
 * them up. */
struct site {
    uintptr_t pc;         /* where the hook returns to; for a value, anything unique to id and kind */
    uintptr_t id;         /* the address of the function or of the name, or the call's return address */
    uint16_t frame_words; /* at most the distance from the stack pointer to the caller's */
    uint8_t kind;
};

/* At most the caller's stack pointer. A running function's base is above that of all it calls. */
static inline uintptr_t site_base(struct site site, uintptr_t sp)
{
    return sp + site.frame_words * sizeof(uintptr_t);
}

static inline bool site_is_value(enum site_kind kind)
{
    return kind >= SITE_INTEGER && kind <= SITE_MMAP;
}

static inline bool site_is_automatic(enum site_kind kind)
{
    return kind >= SITE_INDIRECT_CALL && kind <= SITE_MMAP;
}

static inline bool site_has_name(enum site_kind kind)
{
    return kind >= SITE_SCOPE && kind < SITE_INDIRECT_CALL;
}

static inline bool site_has_targets(enum site_kind kind)
{
    return kind == SITE_TARGET || kind == SITE_INDIRECT_CALL;
}
