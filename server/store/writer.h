/* Turns records into rows, on the one connection that writes. */
#pragma once

#include "store/db.h"
#include "store/record.h"

/* Set `db`, and zero the rest. */
struct writer {
    struct db *db;
    /* Counts failed groups. What an open dictionary says of the file holds only within one epoch. */
    uint64_t epoch;
};

/* A group is one transaction: begin, add any number, commit. */
void writer_begin(struct writer *writer);

/* Fills in the record's append. One that conflicts with what is stored gets its own error, and leaves the
 * group unharmed. */
void writer_add(struct writer *writer, const struct record *record);

/* On success the whole group is durable. On failure none of it is stored. */
MUST_USE bool writer_commit(struct writer *writer, GError **error);
