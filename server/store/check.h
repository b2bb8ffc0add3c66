/* Reading all of a file's store, to find what is damaged and what is whole. */
#pragma once

#include "store/transfer.h"

struct check {
    bool has_checksums;
    uint64_t uploads;            /* That are whole. */
    struct transfer_scope whole; /* In the arena. */
};

/* What it finds goes to damage_note. It fails only if something else keeps it from reading. A server may be
 * writing meanwhile. */
MUST_USE bool check_file(struct store *store, struct arena *arena, struct check *out, GError **error);
