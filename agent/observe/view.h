/* The collector's way into a process's shared memory.
 *
 * The host may be hostile, or corrupt its own memory, while the collector is root. So whatever is read here
 * can hold any bytes, and can change at any instant. The rules are:
 * - Follow a pointer only through view_at. What it returns stays mapped for as long as the view.
 * - Read a field once, and check the copy before it is used as a size or an index.
 * - Bound every walk of a list, by view_most_blocks.
 * - Write nothing that the host may not know. */
#pragma once

#include "record/shared.h"

/* Starts zeroed, which is a view of nothing. */
struct view {
    struct shared *shared;
    struct brief_children *brief_children; /* NULL unless it is a file */
    uint64_t file_bytes;                   /* before that page */
    unsigned count;
    struct {
        uintptr_t hosts;
        char *ours;
    } segments[POOL_SEGMENTS];
};

/* Of this process's own. */
void view_init_own(struct view *view, struct shared *shared);

/* Of a file that a host has sent, which is borrowed. Returns false unless it is memory that cannot shrink. */
MUST_USE bool view_init_file(struct view *view, int file);

void view_deinit(struct view *view);

/* Where the collector finds `bytes` at one of the host's addresses, or NULL if they are not all in the shared
 * memory, or not aligned. */
void *view_at(struct view *view, const volatile void *hosts, size_t bytes);

/* The same for the object that a pointer leads to. The pointer is evaluated once. */
#define VIEW_OF(view, pointer) ((__typeof__(*(pointer)) *)view_at(view, pointer, sizeof *(pointer)))

/* Copies the text at one of the collector's addresses, cut to fit and to the end of the memory. */
void view_copy_text(const struct view *view, const char *ours, char *text, size_t size);

/* No list in the memory is longer than this. */
size_t view_most_blocks(struct view *view);
