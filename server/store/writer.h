/* Turns profiles into rows, on the one connection that writes. One thread at a time. */
#pragma once

#include "store/db.h"
#include "store/store.h"

struct writer;

/* Borrows the connection. */
struct writer *writer_create(struct db *db);
void writer_destroy(struct writer *writer);

/* A group is one transaction: begin, add any number, commit. */
void writer_begin(struct writer *writer);

/* Fills in the append's results. A profile that conflicts with what is stored gets its own error and leaves
 * the group unharmed. */
void writer_add(struct writer *writer, struct append *append);

/* On success the whole group is durable. On failure none of it is stored. */
MUST_USE bool writer_commit(struct writer *writer, GError **error);
