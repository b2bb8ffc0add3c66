/* What uploads and rollups say of one series of a timeline, and the points that follow from that. */
#pragma once

#include "base/amount.h"
#include "base/times.h"

/* Steps start a whole number of their lengths from the origin. */
struct steps {
    int64_t length_ms, origin_ms;
};

static inline struct span step_at(struct steps steps, int64_t time_ms)
{
    int64_t from_ms = span_around(time_ms - steps.origin_ms, steps.length_ms).from_ms + steps.origin_ms;
    return (struct span){from_ms, from_ms + steps.length_ms};
}

struct reading {
    /* A sum is spread evenly over it, and a gauge holds throughout it. If it is empty, the value lies at that
     * instant, and a gauge's has been multiplied by its time already. */
    struct span span;
    amount value;
    double variance;
    int64_t interval_ms; /* The length of its upload; 0 if that has none, or it is a rollup's. */
};

struct point {
    int64_t time_ms;
    double variance; /* See interval.h. */
    amount value;
};

/* These fill an empty array of points, in order of time. They return false once there are more than
 * `max_points`, or than the budget has room for. */

/* For a sum. The points are whole numbers, and add up to the readings. It sorts those. */
bool readings_spread(GArray *readings, struct steps steps, size_t max_points, GArray *points);

/* For a gauge: a point is value times milliseconds. */
bool readings_integrate(const GArray *readings, struct steps steps, size_t max_points, GArray *points);

/* For counts since processes started. A step in which any changes gets what they all come to at its end. */
void readings_follow(const GArray *readings, struct steps steps, int64_t until_ms, GArray *points);

/* Adds to the last point if that has the same time. */
void points_append(GArray *points, struct point point);

/* Its time is 0. */
struct point points_sum(const GArray *points);

/* The uploads that are still being recorded. Hosts upload in turn, so without these a fleet's last interval
 * would fall to nothing. Each is taken to be like the one before it.
 *
 * Set the first, and zero the rest. */
struct pending_uploads {
    int64_t now_ms;
    int64_t first_start_ms, last_start_ms, last_end_ms;
};

/* Give it every reading of the timeline first. */
void pending_uploads_note(struct pending_uploads *pending, const struct reading *reading);

/* Appends to `out` what is likely to follow the readings, up to an instant. */
void pending_uploads_predict(const struct pending_uploads *pending, const GArray *readings, bool is_gauge,
                             int64_t until_ms, GArray *out);
