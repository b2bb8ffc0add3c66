/* The uploads that are still being recorded. Hosts upload in turn, so without these a fleet's last interval
 * would fall to nothing. Each is taken to be like the one before it. */
#pragma once

#include "merge/readings.h"

/* Set the first, and zero the rest. */
struct pending_uploads {
    int64_t now_ms;
    int64_t first_start_ms, last_start_ms, last_end_ms;
};

/* Give it every reading of the timeline first. */
void pending_uploads_note(struct pending_uploads *pending, const struct reading *reading);

/* Appends to `out` what is likely to follow the readings, up to an instant. */
void pending_uploads_predict(const struct pending_uploads *pending, const GArray *readings, bool is_gauge,
                             int64_t until_ms, GArray *out);
