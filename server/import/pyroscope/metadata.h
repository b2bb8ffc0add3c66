/* What a Pyroscope client says about a profile that it sends, by either route, and what that does to the
 * profile.
 */
#pragma once

#include "import/import.h"

/* Go's counts of allocations and contention look the same either way. */
enum counting {
    COUNTING_UNSAID,
    COUNTING_SINCE_LAST_PROFILE,
    COUNTING_SINCE_PROCESS_START,
};

struct metadata {
    const char *service; /* Or NULL. */
    const char *name;    /* Of the profile, such as "mutex"; may be empty. */
    struct labels labels;
    enum counting counting;
    const char *const *gauges; /* Sample types, up to a NULL; or NULL. */
    int64_t from_ms, until_ms; /* Or TIME_MIN_MS and TIME_MAX_MS. */

    /* A digest of what tells it from others with the same file and time, the labels that are not kept
     * included. */
    uint64_t identity;
    bool has_id; /* So it can be told from them even if it has no time. */
};

/* With nothing said yet. */
struct metadata metadata_empty(void);

void metadata_identify(struct metadata *metadata, const char *text);

/* Takes the service, name, counting and labels from the client's labels, which are raw. Call it once. */
MUST_USE bool metadata_set_labels(struct arena *arena, struct metadata *metadata, const struct label *items,
                                  size_t count, GError **error);

/* In place of import_finish. */
MUST_USE bool metadata_finish(struct arena *arena, const struct metadata *metadata, struct import *import,
                              GError **error);
