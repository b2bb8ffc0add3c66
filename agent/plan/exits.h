/* Follows a function from its entry, keeping track of the stack pointer, to tell how it can be left.
 *
 * The unwind rules alone would not do: hand-written code often has none, and some compilers write none for an
 * epilogue. They are asked only where the instructions leave the depth in doubt. */
#pragma once

#include "plan/body.h"

/* Sets the steps' `is_reached`, `depth`, `has_frame_pointer` and `is_exit`, and may make the body open or
 * unclear. Returns a refusal only if even its entry cannot be counted. */
enum refusal exits_find(struct body *body);
