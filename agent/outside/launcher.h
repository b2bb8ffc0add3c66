/* The collector's end of the channel of schema/launch.h. A launcher that is stopped never makes it wait. */
#pragma once

#include "outside/saved_uploads.h"
#include "report/collector.h"

/* Starts zeroed. */
struct launcher {
    bool is_listening; /* it speaks to the user, and so the upload queue does not */

    /* The rest is its own. */
    uint64_t uploads;
    uint8_t *module_states; /* by number */
    uint32_t module_count, modules_to_tell;
    bool has_told_of_failure, has_told_of_recovery, has_told_of_refusal;
    struct saved_uploads saved;
};

/* Has it tell the user something. */
__attribute__((format(printf, 1, 2))) void launcher_remark(const char *format, ...);

/* For the collector's after_upload. */
void launcher_note_upload(struct launcher *launcher, const struct modules *modules);

/* For the upload queue's keep_refused. */
bool launcher_keep_refused(struct launcher *launcher, const struct upload *upload, const char *reason);

/* Tells it how delivery is going, and of the modules that the server has heard of. */
void launcher_update(struct launcher *launcher, const struct collector *collector);

/* The last word. Unless it has left descendants, the queue has been finished, and what is still in it is
 * saved now. */
void launcher_tell_outcome(struct launcher *launcher, struct collector *collector, bool left_descendants);
