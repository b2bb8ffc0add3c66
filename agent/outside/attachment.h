/* The collector's part of `emberline attach`: it makes a family of a running process and its descendants, and
 * decides when each gets the recorder. Until then, and if it cannot have one, it is sampled from outside. */
#pragma once

#include "outside/launcher.h"
#include "outside/visit.h"

struct attachment {
    pid_t pid;       /* or 0 if there is none, or it is over */
    uint64_t end_ns; /* or UINT64_MAX */
    struct visitor visitor;
    unsigned recorded_descendants;
    bool has_explained_descendant;
};

/* The family is zeroed, but for its collector. If nothing can be profiled, tells the launcher why, and
 * returns false. */
MUST_USE bool attachment_begin(struct attachment *attachment, struct family *family,
                               const struct launch_news *news);

/* After family_work. Ends the attachment if its time is up, its process has ended, or another has taken that
 * over. Returns when to call again at the latest. */
uint64_t attachment_work(struct attachment *attachment);

/* Gives up every lease and ends every report. No process is stopped for it: each recorder deletes its timers
 * at its next sample. */
void attachment_end(struct attachment *attachment);
