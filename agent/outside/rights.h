/* Whose rights a thread opens files with. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

/* A process's real ids, which running a set-user-ID program does not change. */
struct rights {
    uid_t user;
    uid_t effective_user; /* only to tell processes apart */
    gid_t group;
    unsigned group_count;
    gid_t groups[256]; /* as many as fit */
};

/* Those that a process has now, given its folder in /proc. Returns false if it has gone. */
MUST_USE bool rights_read(int folder, struct rights *rights);

/* Has the calling thread, and no other, open files with just these rights from now on. Returns false if it
 * cannot. The process still cannot be signalled or traced by that user. */
MUST_USE bool rights_assume(const struct rights *rights);

/* Those of the calling thread, for good. */
MUST_USE bool rights_drop_capabilities(void);
