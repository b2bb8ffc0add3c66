/* The collector's way into a process's shared memory.
 *
 * The host may be hostile, or corrupt its own memory, while the collector is root. So whatever is read here
 * can hold any bytes, and can change at any instant. The rules are:
 * - Follow a pointer only through view_at. What it returns stays mapped for as long as the view.
 * - Read a field once, and check the copy before it is used as a size or an index.
 * - Bound every walk of a list, by view_most_blocks.
 * - Write nothing that the host may not know.
 *
 * Lists that are each bounded can still multiply, and reading a hole in the file takes a page of memory. So a
 * view also has limits on time and size. Past either it gives up, and view_at finds nothing from then on. */
#pragma once

#include "record/shared.h"

enum view_trouble {
    VIEW_SOUND,
    VIEW_FLAWED, /* something in it has made no sense, and has been passed over */
    /* From here on it has given up. */
    VIEW_CORRUPT,
    VIEW_TOO_LARGE,
};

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

    /* For the owner to set. 0 is no limit. */
    uint64_t most_bytes, most_turn_ns; /* of all the segments; and of the collector's CPU time in one turn */

    uint64_t turn_start_cpu_ns;
    unsigned steps;
    enum view_trouble trouble;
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

/* For each time that the collector comes round to the process. */
static inline void view_begin_turn(struct view *view)
{
    view->turn_start_cpu_ns = 0;
}

static inline void view_note_trouble(struct view *view, enum view_trouble trouble)
{
    view->trouble = MAX(view->trouble, trouble);
}
