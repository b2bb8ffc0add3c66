/* What "emberline check" and "emberline backup" do to a file. A server may have it open meanwhile. */
#pragma once

#include "store/transfer.h"

struct check {
    bool has_checksums;
    bool has_losses;              /* Something cannot be read, even if the rest makes up for it. */
    uint64_t uploads;             /* That are whole. */
    struct transfer_scope intact; /* In the arena. */
};

/* What it finds goes to damage_note. It fails only if something else keeps it from reading. A server may be
 * writing meanwhile. */
MUST_USE bool check_file(struct store *store, struct arena *arena, struct check *out, GError **error);

/* Makes a new file with all the rows, and reads no index for them. So it succeeds, and loses nothing, if only
 * indexes are damaged. On failure it leaves no file. */
MUST_USE bool copy_with_new_indexes(struct store *store, const char *path, GError **error);

/* Fills the empty file `copy` with the database as it is at one instant, and fails if that is damaged. It
 * never holds up a server, and leaves syncing the copy to the caller. */
MUST_USE bool copy_for_backup(struct store *store, const char *copy, GError **error);
