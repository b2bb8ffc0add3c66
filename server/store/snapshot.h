/* The inside of a snapshot, which store.c hands out and scan.c reads through. */
#pragma once

#include "store/db.h"
#include "store/store.h"

struct snapshot {
    struct db db;      /* Read-only, and in a transaction while the snapshot is open. */
    GAsyncQueue *idle; /* Where it goes back to. */
};
