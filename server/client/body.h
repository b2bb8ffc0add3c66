/* Makes the body of an upload from a file. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/varint.h"

/* "-" is standard input. Reads pipes as well as files, and stops at what the server would expand. */
MUST_USE bool body_read(struct arena *arena, const char *path, struct cursor *out, GError **error);

/* Compresses it if it is large and is not compressed yet. Refuses what the server would. */
MUST_USE bool body_shrink(struct arena *arena, struct cursor *body, GError **error);
