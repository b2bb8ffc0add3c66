/* The connections that store.c hands out to the other files here. */
#pragma once

#include "store/db.h"
#include "store/store.h"

struct snapshot {
    struct db db;      /* Read-only, and in a transaction while the snapshot is open. */
    GAsyncQueue *idle; /* Where it goes back to. */
};

/* Waits for the connection that writes, and starts a transaction. One that `adds` fails if there is no room.
 */
struct db *store_begin(struct store *store, bool adds);
MUST_USE bool store_commit(struct store *store, GError **error);
