/* The gzip wrapper that a file of any format may come in. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/varint.h"

bool gzip_recognise(struct cursor file);

/* Takes one member, or several end to end, which expand within MEMORY_EXPANDED. The result is in the
 * arena. On failure, *out has what was expanded before it. */
MUST_USE bool gzip_expand(struct arena *arena, struct cursor file, struct cursor *out, GError **error);

/* Appends one member. The bytes number less than 2^31. */
void gzip_compress(struct cursor plain, GString *out);
