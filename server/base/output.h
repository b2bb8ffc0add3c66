/* A long text, such as an export, that is written once and then read once, a piece at a time. It is held
 * compressed in between. What makes such a text long is that it repeats names and paths, so it takes little
 * more memory than what it was made from, and its maker need not wait for a slow reader. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct output {
    GString *text;                    /* Its end, which writers append to. */
    GQueue pieces;                    /* All before that, as GBytes. */
    size_t piece_bytes, packed_bytes; /* Their sizes, expanded and as they are. */
    GString *expanded;                /* The piece that is being read. */
    size_t offset;                    /* In that, or once there are none in `text`. */
};

/* Empty, and lives as long as the arena. */
struct output *output_create(struct arena *arena);

/* Call it after every so much. It moves most of a long `text` into pieces, and always leaves the last byte.
 * Fails if the thread's budget does. */
MUST_USE bool output_flush(struct output *output, GError **error);

/* Call it at the end of writing. */
void output_finish(struct output *output);

void output_discard(struct output *output);

/* Before any has been read: how long it is, and the most memory that it will hold. */
size_t output_length(const struct output *output);
size_t output_held_bytes(const struct output *output);

/* Copies the next bytes, and returns how many; 0 at the end. */
size_t output_read(struct output *output, char *bytes, size_t most);
