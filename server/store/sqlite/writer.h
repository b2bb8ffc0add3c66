/* Turns records into rows, on the one connection that writes. */
#pragma once

#include "store/record.h"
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
    GError *no_room; /* Why this group can add nothing, or NULL. */
    /* The rollups that this group last marked stale. The next upload's are mostly the same. */
    int64_t marked_service_id;
    struct span marked;
};

/* A group is one transaction: begin, add any number, commit. */
void writer_begin(struct writer *writer);

/* Fills in the record's append. One that is too old, finds no room or conflicts with what is stored gets its
 * own error, and leaves the group unharmed. */
void writer_add(struct writer *writer, const struct record *record);

/* On success the whole group is durable. On failure none of it is stored. */
MUST_USE bool writer_commit(struct writer *writer, GError **error);
