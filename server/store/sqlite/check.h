/* Reading all of a file's store, to find what is damaged and what is whole. */
#pragma once

#include "store/transfer.h"

struct check {
    bool has_checksums;
    bool has_losses;             /* Something cannot be read, even if the rest makes up for it. */
    uint64_t uploads;            /* That are whole. */
    struct transfer_scope whole; /* In the arena. */
};

/* What it finds goes to damage_note. It fails only if something else keeps it from reading. A server may be
 * writing meanwhile. */
MUST_USE bool check_file(struct store *store, struct arena *arena, struct check *out, GError **error);

/* Makes a new file with all the rows, and reads no index for them. So it succeeds, and loses nothing, if only
 * indexes are damaged. On failure it leaves no file. */
MUST_USE bool check_reindex(struct store *store, const char *path, GError **error);
