#include "query/liveness.h"

#include <string.h>

/* A gap is an interval once it has been seen so often. */
#define REPEATS 3
/* Shorter gaps are those between the files of one command. */
#define LEAST_GAP_MS 5000
/* A scraper may record only part of each minute. But a program that is run every hour is not live between. */
#define LONGEST_PAUSE_MS (5 * MINUTE_MS)
/* A service is live for two intervals and this, by which a sender's clock may be behind (see sent.h). */
#define GRACE_MS 30000

static void add_arrival(struct arrivals *arrivals, struct arrival more)
{
    size_t place = 0;
    while (place < arrivals->count && arrivals->latest[place].until_ms / 1000 > more.until_ms / 1000)
        place++;
    struct arrival *at = arrivals->latest + place;
    if (place < arrivals->count && at->until_ms / 1000 == more.until_ms / 1000) {
        *at = (struct arrival){MIN(at->first_ms, more.first_ms), MAX(at->until_ms, more.until_ms),
                               MAX(at->span_ms, more.span_ms)};
    } else if (place < MAX_ARRIVALS) {
        arrivals->count = MIN(arrivals->count + 1, MAX_ARRIVALS);
        memmove(at + 1, at, (arrivals->count - place - 1) * sizeof *at);
        *at = more;
    }
}

static bool is_about(int64_t value, int64_t target)
{
    return ABS(value - target) <= target / 8;
}

/* A rollup does not keep its uploads' own times. They are taken to be regular if they fill it as such would.
 * Returns the gap between them, or else 0. */
static int64_t regular_gap_ms(struct arrival all, int64_t uploads, struct span rollup)
{
    if (uploads < REPEATS)
        return 0;
    int64_t gap_ms = (all.until_ms - all.first_ms) / (uploads - 1);
    return is_about(gap_ms, (rollup.until_ms - rollup.from_ms) / uploads) ? gap_ms : 0;
}

void arrivals_add(struct arrivals *arrivals, const struct profile *profile)
{
    struct extent extent = profile_extent(profile);
    if (extent.uploads == 0)
        return;
    bool are_files = extent.health[HEALTH_FILES] == extent.uploads;
    int64_t span_ms = extent.usual_ns / NS_PER_MS;
    struct arrival rest = {extent.uploads == 1 ? extent.until_ms : extent.from_ms + span_ms, extent.until_ms,
                           are_files ? 0 : span_ms};
    int64_t gap_ms = regular_gap_ms(rest, (int64_t)extent.uploads, profile->within);
    for (int i = 0; gap_ms > 0 && i < REPEATS; i++) {
        add_arrival(arrivals, (struct arrival){rest.until_ms, rest.until_ms, rest.span_ms});
        rest = (struct arrival){rest.first_ms, rest.until_ms - gap_ms, 0};
    }
    rest.first_ms = MIN(rest.first_ms, rest.until_ms);
    add_arrival(arrivals, rest);
}

/* The median, since a process's last upload is short and one after an outage is long. 0 if all are files. */
static int64_t usual_span_ms(const struct arrivals *arrivals)
{
    int64_t spans[MAX_ARRIVALS];
    size_t count = 0;
    for (const struct arrival *at = arrivals->latest; at < arrivals->latest + arrivals->count; at++) {
        if (at->span_ms == 0)
            continue;
        size_t place = count++;
        for (; place > 0 && spans[place - 1] > at->span_ms; place--)
            spans[place] = spans[place - 1];
        spans[place] = at->span_ms;
    }
    return count > 0 ? spans[count / 2] : 0;
}

/* The time in which no upload is known to have ended. Within a rollup there is none, so rollups that follow
 * each other do not look like uploads a minute apart. */
static int64_t gap_before(const struct arrivals *arrivals, size_t index)
{
    int64_t first_ms = INT64_MAX;
    for (size_t i = 0; i <= index; i++)
        first_ms = MIN(first_ms, arrivals->latest[i].first_ms);
    return MAX(first_ms - arrivals->latest[index + 1].until_ms, 0);
}

/* The longest that recurs, since several senders also leave short gaps between each other. 0 if none does. */
static int64_t usual_gap_ms(const struct arrivals *arrivals)
{
    int64_t usual_ms = 0;
    for (size_t i = 0; i + 1 < arrivals->count; i++) {
        size_t repeats = 0;
        for (size_t k = 0; k + 1 < arrivals->count; k++)
            repeats += is_about(gap_before(arrivals, k), gap_before(arrivals, i));
        if (repeats >= REPEATS && gap_before(arrivals, i) >= LEAST_GAP_MS)
            usual_ms = MAX(usual_ms, gap_before(arrivals, i));
    }
    return usual_ms;
}

struct liveness arrivals_liveness(const struct arrivals *arrivals)
{
    int64_t span_ms = usual_span_ms(arrivals), gap_ms = usual_gap_ms(arrivals);
    if (span_ms > 0 && gap_ms > span_ms + LONGEST_PAUSE_MS)
        gap_ms = 0;
    int64_t interval_ms = gap_ms > span_ms && !is_about(gap_ms, span_ms) ? gap_ms : span_ms;
    if (interval_ms == 0)
        return (struct liveness){0};
    int64_t timeout_ms = 2 * interval_ms + GRACE_MS;

    /* A file that comes after a service has stopped does not bring it back, unless they come regularly. */
    size_t last = 0;
    while (
        last + 1 < arrivals->count && arrivals->latest[last].span_ms == 0 &&
        (gap_ms == 0 || gap_before(arrivals, last) > timeout_ms || gap_before(arrivals, last) < LEAST_GAP_MS))
        last++;
    return (struct liveness){interval_ms, arrivals->latest[last].until_ms + timeout_ms};
}
