/* The functions that one query has met, numbered from 0. Frames with the same name are one function,
 * whichever host, build or dictionary they come from. All text is printable. */
#pragma once

#include "profile/profile.h"

#define NO_FUNCTION UINT32_MAX

/* An agent's own time: the collector's at the root, and the hooks' below their callers. */
#define AGENT_FUNCTION "[emberline]"

struct functions;

/* Lives as long as the arena. */
struct functions *functions_create(struct arena *arena);

/* By the name that the frame came with, or else its module and offset. */
uint32_t functions_add_frame(struct functions *functions, const struct stacks *stacks, uint32_t number);

uint32_t functions_add_symbol(struct functions *functions, const char *symbol);

/* By name, or else by short or display name. Fails with suggestions if there is none, and with the candidates
 * if there are several. With no functions at all, there was no data to look in: then any name is found, and
 * has nothing recorded. */
MUST_USE bool functions_find(struct functions *functions, const char *name, uint32_t *out, GError **error);

uint32_t functions_count(const struct functions *functions);
const char *function_name(const struct functions *functions, uint32_t function);
const char *function_short_name(struct functions *functions, uint32_t function);
/* The short name, with what tells it from the other functions met so far that have the same: "sum<int>". */
const char *function_display_name(struct functions *functions, uint32_t function);
/* The same, but NULL where that is just the short name. */
const char *function_distinct_name(struct functions *functions, uint32_t function);
/* The first raw symbol that had its name; NULL if the name is not a symbol's. */
const char *function_symbol(const struct functions *functions, uint32_t function);

/* Of the modules that have been noted, the first by file name, so that the order of reading makes no
 * difference; may be empty. Names are also added from outside the selection, but only a merge notes. */
const char *function_module(const struct functions *functions, uint32_t function);
void function_note_module(struct functions *functions, uint32_t function, const char *module);

/* Whether some of its calls in the selection went uncounted: see query_find_uncounted. */
bool function_is_partial(const struct functions *functions, uint32_t function);
void function_mark_partial(struct functions *functions, uint32_t function);

/* Whether any of its three names holds `folded`, which comes from text_fold_case. */
bool function_matches(struct functions *functions, uint32_t function, const char *folded);

/* Whether it is code that a program's authors seldom change, and so is seldom to blame for costing more: the
 * C and C++ libraries, an allocator, the kernel, Go's runtime, or a marker such as [truncated]. */
bool function_is_third_party(struct functions *functions, uint32_t function);
