/* Downloads debug files from debuginfod servers, within the caps that docs/reference/limits.md states. What
 * comes may be any bytes. One thread at a time. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

struct debuginfod;

/* Takes the servers and its settings from the DEBUGINFOD_ variables. The arena owns it. */
MUST_USE struct debuginfod *debuginfod_create(struct arena *arena, GError **error);

/* Has `goes_on` asked during a download, as bytes come and about once a second, whether to go on. */
void debuginfod_watch(struct debuginfod *debuginfod, bool (*goes_on)(void *context, bool has_new_bytes),
                      void *context);

/* Asks each server in turn, and appends the file to `fd`, which a failure leaves as it was. The code is:
 *
 *   FAILURE_NOT_FOUND     no server has it
 *   FAILURE_TOO_LARGE     it is over the cap on size
 *   FAILURE_UNAVAILABLE   a server has failed, and is not asked again for a minute
 *   FAILURE_TOO_COSTLY    nobody was asked: the hour's requests are used up, or the servers have just failed
 *   FAILURE_CANCELLED     the watcher has said to stop
 *   FAILURE_STORAGE_FULL  it could not be written */
MUST_USE bool debuginfod_download(struct debuginfod *debuginfod, const char *build_id, int fd,
                                  GError **error);
