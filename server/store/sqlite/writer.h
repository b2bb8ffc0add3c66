/* Turns records into rows, on the one connection that writes. */
#pragma once

#include "store/backend.h"
#include "store/sqlite/retention.h"

/* Set the first three, and zero the rest. */
struct writer {
    struct db *db;
    struct sqlite_retention *retention;
    int64_t retention_ms;

    /* Counts failed groups. What an open dictionary says of the file holds only within one epoch. */
    uint64_t epoch;
    /* An open dictionary can outlive its row, so no id is used twice in a run, as SQLite's own would be. */
    int64_t last_dictionary_id;
};

/* Writes the group in one transaction, as struct backend describes. A record that is too old, finds no room
 * or conflicts with what is stored gets its own error. After any other failure nothing of the group is
 * stored. */
MUST_USE bool writer_write(struct writer *writer, struct commit_group *group, GError **error);
