/* The gzip wrapper that a file of any format may come in. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/varint.h"

bool gzip_recognise(struct cursor file);

/* Takes one member, or several end to end, which expand within MEMORY_EXPANDED. The result is in the
 * arena. On failure, *out has what was expanded before it. */
MUST_USE bool gzip_expand(struct arena *arena, struct cursor file, struct cursor *out, GError **error);

/* Starts a member. It lives as long as the arena. */
struct isal_zstream *gzip_begin(struct arena *arena);

/* Empties `plain`, which has under 2^31 bytes, into the member, and appends what that gives. */
void gzip_compress(struct isal_zstream *stream, GString *plain, bool is_last, GString *out);
