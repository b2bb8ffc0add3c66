/* What a stored frame stands for, given the debug files that the server has now: one function, and then those
 * that were inlined into it at the frame's address. */
#pragma once

#include "merge/functions.h"
#include "store/resolver.h"

/* The first of a frame's steps is its own function. Each of the others is inlined into the one before. */
struct step {
    uint32_t function;
    uint32_t
        line; /* The number of the source line that it was at; 0 if that is unknown, or was not asked for. */
    bool is_last;
};

struct source_line {
    const char *file; /* Printable. */
    uint32_t line;
};

/* Where a value site is. It has no padding. */
struct location {
    uint32_t function;
    uint32_t line;   /* As in a step. */
    uint64_t offset; /* With no line, from the start of the function; otherwise 0. */
};

/* Callers use the first part. */
struct frames {
    struct functions *functions;
    GArray *steps;   /* struct step. Number 0 is unused. */
    bool with_lines; /* Set it before the first frame is expanded. Sites always have them. */
    uint32_t focus;  /* Unless it is NO_FUNCTION, other functions may go without lines. */

    struct arena *arena;
    struct resolver *resolver;
    struct intern_table *seen, *files, *lines;
    GArray *first_steps; /* By the numbers of `seen`. */
    GArray *lone_steps;  /* By function. */
    int64_t expanded_id; /* Of the last stacks that had all their frames expanded. */
};

/* Lives as long as the arena. With no resolver, frames have only the names that they came with. */
struct frames *frames_create(struct arena *arena, struct resolver *resolver);

/* The number of the frame's first step. */
uint32_t frames_expand(struct frames *frames, const struct stacks *stacks, uint32_t number);

/* Of a FRAME_SITE. Code that was inlined from the system's headers is located where the program used it. */
struct location frames_locate(struct frames *frames, const struct stacks *stacks, uint32_t number);

/* Expands every frame, so that `functions` has all their names. A stacks_visitor. */
void frames_add_stacks(void *frames, const struct stacks *stacks);

/* The frame's module, if the frame has an address that DWARF would turn into a line and there is none. */
const struct module *frames_module_without_dwarf(struct frames *frames, const struct stacks *stacks,
                                                 uint32_t number);

/* Lines are numbered from 1, and this is one more than the last. */
uint32_t frames_line_count(const struct frames *frames);
struct source_line frames_line(const struct frames *frames, uint32_t number);

static inline struct step frames_step(const struct frames *frames, uint32_t number)
{
    return g_array_index(frames->steps, struct step, number);
}
