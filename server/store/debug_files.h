/* The server's debug files: it takes those that are uploaded, and fetches those that are installed on its
 * machine, or that debuginfod has, for the builds that profiles mention. Any thread. */
#pragma once

#include "store/store.h"
#include "symbols/cache.h"
#include "symbols/debuginfod.h"

struct debug_files;

/* Borrows the store, and `debuginfod`, which may be NULL. */
struct debug_files *debug_files_create(struct store *store, const char *debug_dir,
                                       struct debuginfod *debuginfod);

/* Makes the files that are being read, and any that come later, fail at once as unavailable. */
void debug_files_cancel(struct debug_files *debug_files);
void debug_files_destroy(struct debug_files *debug_files);

struct debug_files_receipt {
    struct debug_file file; /* What the store has now: the new file, or the better one that it kept. */
    bool stored;
    const char *warning; /* Or empty. */
};

/* Indexes and stores an upload, which takes a while. `name` is printable. The receipt is in the arena. */
MUST_USE bool debug_files_add(struct debug_files *debug_files, struct arena *arena, int fd,
                              size_t supplement_at, const char *name, struct debug_files_receipt *out,
                              GError **error);

/* Has another thread look for the module's debug file soon. Never waits for it. */
void debug_files_mention(struct debug_files *debug_files, const struct module *module);

struct block_cache *debug_files_cache(const struct debug_files *debug_files);
