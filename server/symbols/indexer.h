/* Has a child process (child.h) index a debug file, waits for it, and checks what it says. Any thread. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "symbols/index.h"

/* Either an upload, or a file that is installed. */
struct debug_source {
    int fd;               /* The body, or -1. */
    size_t supplement_at; /* Where the supplement starts in it, or 0. */
    const char *debug_dir, *build_id;
};

/* Gives up soon after *cancel is set. The index, and the bytes that it came as, are in the arena. */
MUST_USE bool indexer_run(struct arena *arena, struct debug_source source, const atomic_bool *cancel,
                          struct debug_index *out, struct cursor *bytes, GError **error);

struct debug_identity {
    const char *build_id;      /* It may be any text. */
    const char *supplement_id; /* Or NULL. */
};

/* Only says which file this is, which takes no time. */
MUST_USE bool indexer_identify(struct arena *arena, int fd, const atomic_bool *cancel,
                               struct debug_identity *out, GError **error);
