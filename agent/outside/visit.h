/* Puts the recorder into one member of a family that has been attached to, and looks after its lease. */
#pragma once

#include "outside/attach/outcome.h"
#include "outside/family.h"
#include "record/lease.h"

/* What `emberline attach` has in common for all its visits. */
struct visitor {
    struct family *family;
    int library;
    uint64_t longest_pause_ns;
};

/* Returns false, with errno, if the library cannot be opened. */
MUST_USE bool visitor_open(struct visitor *visitor, struct family *family);

/* For a member that is being watched from outside. Returns whether it has a recorder now, or else says why
 * not. */
bool visit_to_record(struct visitor *visitor, struct member *member, uint64_t patience_ns,
                     struct outcome *out);

/* Has the recorder do the chores that are waiting. */
bool visit_to_ask(struct visitor *visitor, pid_t pid, enum lease_step step, uint64_t patience_ns);
