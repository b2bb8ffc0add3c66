/* The functions that somebody has asked for by name: pins, from a process's settings, and a server's probes.
 * Each module is searched for them as it is loaded. */
#pragma once

#include "collect/patched.h"
#include "probe_protocol.h"

struct wish {
    uint64_t id; /* not 0 */
    const char *pattern;
    const char *const *values; /* each is the WHAT of FUNCTION:WHAT */
    size_t value_count;
};

/* Replaces the process's probes with copies of these. Values that need more than `most` are not read. */
void wishes_set_probes(struct process *process, const struct wish *probes, size_t count,
                       enum probe_level most);

enum wish_state {
    WISH_WAITING, /* for the process to run */
    WISH_EXACT,
    WISH_IN_BURSTS,
    WISH_NO_MATCH,
    WISH_REFUSED, /* no function that it matches can be patched */
    WISH_BAD_VALUE,
    WISH_NOT_ALLOWED,
};

/* The sentence may be empty. */
typedef void wish_visit(void *context, uint64_t id, enum wish_state state, const char *sentence);
void wishes_each_outcome(struct process *process, wish_visit *visit, void *context);

/* The rest is for the governor. */

/* Starts zeroed. */
struct wishes {
    struct table entries;
    uint8_t loads[IMAGES_MAX]; /* as of which each image has been searched */
    uint32_t all_loads;
    enum probe_level most;
    uint64_t probe_ids[PROBE_MAX_PER_SERVICE];
    bool is_left_out[PROBE_MAX_PER_SERVICE]; /* for want of room among the entries */
    size_t probe_count;
    bool has_pins, has_unreviewed_pins;
    bool has_changed_probes; /* since the governor's last turn */
};

void wishes_init(struct wishes *wishes, const struct settings *settings);
void wishes_deinit(struct wishes *wishes);

/* Searches the images that are new, and orders what it finds. */
void wishes_follow_loads(struct wishes *wishes, struct patched *patched, bool is_late);

/* Once the host has carried out those orders: warns of the pinned functions that cannot be counted. */
void wishes_review_pins(struct wishes *wishes, const struct patched *patched);
