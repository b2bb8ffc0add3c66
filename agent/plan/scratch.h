/* The memory of one request. An allocation that fails abandons the request, so none needs a check. */
#pragma once

#include "base/base.h"

/* Returns false if the work was abandoned. Either way, it frees whatever the work has left. */
MUST_USE bool scratch_run(void (*work)(void *context), void *context);

__attribute__((noreturn)) void scratch_abandon(void);

/* As realloc and free. */
__attribute__((returns_nonnull)) void *scratch_resize(void *memory, size_t size_bytes);
void scratch_free(void *memory);

/* A copy of so many bytes, with a terminator. */
char *scratch_text(const char *text, size_t length);

/* A growing array, which starts zeroed. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be parenthesised. */
#define ARRAY(type)                                                                                          \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }
#define ARRAY_EACH(type, item, array)                                                                        \
    for (type *item = (array).items; (array).count && item < (array).items + (array).count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Returns the new item, which is yet to be set. The others may have moved. */
#define ARRAY_ADD(array)                                                                                     \
    ((array).items = scratch_grow((array).items, (array).count, &(array).capacity, sizeof *(array).items),   \
     &(array).items[(array).count++])

static inline void *scratch_grow(void *items, size_t count, size_t *capacity, size_t item_bytes)
{
    if (LIKELY(items && count < *capacity))
        return items;
    *capacity = MAX(2 * count, 16);
    return scratch_resize(items, *capacity * item_bytes);
}
