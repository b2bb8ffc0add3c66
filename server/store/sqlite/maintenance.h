/* What "emberline check" and "emberline backup" do to a file. A server may have it open meanwhile. */
#pragma once

#include "store/transfer.h"

struct check {
    bool has_checksums;
    bool has_losses;              /* Something cannot be read, if only a rollup. */
    uint64_t uploads;             /* How many can be read. */
    struct transfer_scope intact; /* In the arena. */
};

/* Reads the whole file, and reports damage through damage_note. It fails only for other errors. */
MUST_USE bool check_file(struct store *store, struct arena *arena, struct check *out, GError **error);

/* Copies every row into a new file without reading any index. So it succeeds, and loses nothing, if only
 * indexes are damaged. On failure it leaves no file. */
MUST_USE bool copy_with_new_indexes(struct store *store, const char *path, GError **error);

/* Fills the empty file `copy` with the database as it is at one instant, and fails if that is damaged. It
 * never holds up a server, and leaves syncing the copy to the caller. */
MUST_USE bool copy_for_backup(struct store *store, const char *copy, GError **error);
