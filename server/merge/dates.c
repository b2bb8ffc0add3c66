#include "merge/dates.h"

#include "profile/profile.h"
#include "store/levels.h"

/* A gap that is wider than any rollup shows whether or not rollups are read. */
#define GAP_MS (levels[LEVEL_COUNT - 1].width_ms)

/* Some uploads that start near each other. */
struct stretch {
    struct span span;
    uint64_t uploads;
};

struct dates {
    GArray *cells; /* struct stretch, in order: one for each widest rollup's time that has any. */
    int64_t latest_ms;
    struct stretch future; /* Those that start after it, and would no longer be taken. */
};

struct dates *dates_create(struct arena *arena)
{
    struct dates *dates = ARENA_NEW(arena, struct dates, 1);
    dates->cells = arena_array(arena, sizeof(struct stretch));
    dates->latest_ms = time_now_ms() + MAX_FUTURE_MS;
    return dates;
}

static struct stretch join(struct stretch a, struct stretch b)
{
    if (a.span.until_ms == 0 || b.span.until_ms == 0)
        return a.span.until_ms == 0 ? b : a;
    return (struct stretch){{MIN(a.span.from_ms, b.span.from_ms), MAX(a.span.until_ms, b.span.until_ms)},
                            a.uploads + b.uploads};
}

/* Scans go forwards in time, so the search goes backwards. */
void dates_add(struct dates *dates, struct span span, uint64_t uploads)
{
    struct stretch more = {span, uploads}, *cells = (struct stretch *)dates->cells->data;
    if (span.from_ms > dates->latest_ms) {
        dates->future = join(dates->future, more);
        return;
    }
    struct span cell = span_around(span.from_ms, GAP_MS);
    size_t after = dates->cells->len;
    while (after > 0 && cells[after - 1].span.from_ms >= cell.until_ms)
        after--;
    if (after > 0 && cells[after - 1].span.from_ms >= cell.from_ms)
        cells[after - 1] = join(cells[after - 1], more);
    else
        g_array_insert_val(dates->cells, after, more);
}

static struct stretch cell_at(const struct dates *dates, size_t index)
{
    return g_array_index(dates->cells, struct stretch, index);
}

static struct stretch join_cells(const struct dates *dates, size_t first, size_t end)
{
    struct stretch all = {0};
    for (size_t i = first; i < end; i++)
        all = join(all, cell_at(dates, i));
    return all;
}

struct span dates_all(const struct dates *dates)
{
    return join(join_cells(dates, 0, dates->cells->len), dates->future).span;
}

/* Whether the cells before `rest` are further from it than it is long; and are single dates among several, or
 * a hundredth of many. */
static bool are_strays(const struct dates *dates, size_t rest)
{
    struct stretch few = join_cells(dates, 0, rest), many = join_cells(dates, rest, dates->cells->len);
    bool are_single = true;
    for (size_t i = 0; i < rest; i++)
        are_single &= cell_at(dates, i).span.until_ms - cell_at(dates, i).span.from_ms <= HOUR_MS;
    return many.span.from_ms - few.span.until_ms > MAX(GAP_MS, many.span.until_ms - many.span.from_ms) &&
           few.uploads * (are_single ? 2 : 100) <= many.uploads;
}

/* The newest of the past are never strays: they may be a service that is starting again. */
struct span dates_without_strays(const struct dates *dates)
{
    if (dates->cells->len == 0)
        return dates->future.span;
    size_t first = dates->cells->len - 1;
    while (first > 0 && !are_strays(dates, first))
        first--;
    return join_cells(dates, first, dates->cells->len).span;
}
