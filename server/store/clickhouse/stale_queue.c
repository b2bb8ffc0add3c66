/* Finds the cells whose rollups are to be made. One is made only after all below it, so where a wide one is
 * up to date there is no need to look further. */
#include <string.h>

#include "store/clickhouse/backend.h"

#define FIRST_WIDE_LEVEL 7
/* Between two surveys, as a multiple of the time that one takes. */
#define REST_FACTOR 20
#define MAX_WIDE_CELLS 4000

struct finding {
    struct cell cell;
    int64_t stamp;
    int64_t ready_ms; /* By how long it took to make before. */
    const char *service;
};

struct survey {
    struct arena arena;
    struct intern_table *stamps; /* Of the cells that were stale in the last one. */
    GArray *queue;               /* struct finding: those that are due, the next last. */
    int64_t next_us;
};

struct survey *survey_create(struct arena *arena)
{
    struct survey *survey = ARENA_NEW(arena, struct survey, 1);
    survey->stamps = intern_table_create(&survey->arena);
    survey->queue = arena_array(&survey->arena, sizeof(struct finding));
    arena_own(arena, &survey->arena, (GDestroyNotify)arena_clear);
    return survey;
}

void survey_advance(struct survey *survey)
{
    g_array_set_size(survey->queue, survey->queue->len - 1);
}

/* Appends the stale cells that meet the condition, and could be worth making. */
static void find_cells(struct link *link, const char *condition, GArray *out)
{
    g_autoptr(GString) least = g_string_new("");
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        g_string_append_printf(least, "%s%u", i ? "," : "", levels[i].least_series);
    struct cursor rows =
        link_select(link,
                    "SELECT level, service, time_ms, " SQL_STAMP ", max(made_ms + " ROLLUP_COST_FACTOR
                    " * cost_ms) FROM rollups WHERE %s"
                    " GROUP BY level, service, time_ms"
                    " HAVING NOT has(groupArray(stamp), " SQL_STAMP ") AND sum(series) >= [%s][level + 1]",
                    condition, least->str);
    while (link_next(link, &rows)) {
        int64_t row[5];
        row_ints(&rows, row, G_N_ELEMENTS(row));
        g_array_append_vals(out, &(struct finding){{row[0], row[1], row[2]}, row[3], .ready_ms = row[4]}, 1);
    }
}

/* Of the services that there are. */
static GArray *find_all(struct visit *visit, struct arena *arena)
{
    GArray *found = arena_array(arena, sizeof(struct finding)),
           *services = arena_array(arena, sizeof(struct service));
    find_cells(visit->link, "level >= " G_STRINGIFY(FIRST_WIDE_LEVEL), found);
    if (found->len == 0)
        return found;
    catalog_list(visit_catalog(visit, NULL), arena, NULL, services);
    GHashTable *names = id_table_create(arena);
    for (struct service *service = (struct service *)services->data;
         service < (struct service *)services->data + services->len; service++)
        g_hash_table_insert(names, &service->id, (void *)service->name);

    struct sql_set ids = sql_set_create(arena), numbers = sql_set_create(arena);
    int64_t width_ms = levels[FIRST_WIDE_LEVEL].width_ms, from_ms = TIME_MAX_MS;
    for (size_t i = 0; i < found->len; i++) {
        struct cell cell = g_array_index(found, struct finding, i).cell;
        if (cell.level != FIRST_WIDE_LEVEL || !g_hash_table_contains(names, &cell.service_id))
            continue;
        sql_set_add(ids, cell.service_id);
        sql_set_add(numbers, cell.from_ms / width_ms);
        from_ms = MIN(from_ms, cell.from_ms);
    }
    /* Long lists would pass the size of a statement, and narrow it little. */
    bool are_few = intern_count(ids.members) + intern_count(numbers.members) <= MAX_WIDE_CELLS;
    if (ids.text->len > 0)
        find_cells(visit->link,
                   arena_printf(arena, "level IN (%s) AND time_ms >= " SQL_INT " %s",
                                levels_from(arena, 0, FIRST_WIDE_LEVEL), from_ms,
                                are_few ? arena_printf(arena,
                                                       "AND service IN (%s) AND intDiv(time_ms, " SQL_INT
                                                       ") IN (%s)",
                                                       ids.text->str, width_ms, numbers.text->str)
                                        : ""),
                   found);

    GArray *kept = arena_array(arena, sizeof(struct finding));
    for (size_t i = 0; i < found->len; i++) {
        struct finding finding = g_array_index(found, struct finding, i);
        if ((finding.service = g_hash_table_lookup(names, &finding.cell.service_id)))
            g_array_append_val(kept, finding);
    }
    return kept;
}

int64_t cluster_count_stale(struct snapshot *snapshot, int64_t until_ms)
{
    SCOPED_ARENA(arena);
    const GArray *found = find_all(visit_of(snapshot), &arena);
    int64_t count = 0;
    for (size_t i = 0; i < found->len; i++)
        count += cell_span(g_array_index(found, struct finding, i).cell).until_ms <= until_ms;
    return count;
}

static bool lies_above(struct cell cell, struct cell other)
{
    return cell.service_id == other.service_id && cell.level >= other.level &&
           cell.from_ms == cell_around(other.service_id, cell.level, other.from_ms).from_ms;
}

static int compare_levels(const void *left, const void *right)
{
    return amount_descending(((const struct finding *)left)->cell.level,
                             ((const struct finding *)right)->cell.level);
}

/* Each server goes through a level in an order of its own, and so they share the work. */
static void put_in_order(GArray *queue)
{
    struct finding *all = (struct finding *)queue->data;
    for (gint32 count = (gint32)queue->len; count > 1; count--) {
        struct finding *chosen = &all[g_random_int_range(0, count)], last = all[count - 1];
        all[count - 1] = *chosen;
        *chosen = last;
    }
    g_array_sort(queue, compare_levels);
}

/* A cell is due once its time is over and it has not changed since the last survey. */
static void take_survey(struct visit *visit, struct survey *survey)
{
    SCOPED_ARENA(scratch);
    int64_t began_us = g_get_monotonic_time(), now_ms = time_now_ms();
    const GArray *found = find_all(visit, &scratch);
    struct intern_table *waiting = intern_table_create(&scratch);
    for (size_t i = 0; i < found->len; i++) {
        const struct finding *finding = &g_array_index(found, struct finding, i);
        if (now_ms >= MAX(cell_span(finding->cell).until_ms + ROLLUP_GRACE_MS, finding->ready_ms) &&
            intern_find(survey->stamps, &finding->stamp, sizeof finding->stamp, &(uint32_t){0}))
            continue;
        for (int64_t level = finding->cell.level; level < LEVEL_COUNT; level++) {
            struct cell above = cell_around(finding->cell.service_id, level, finding->cell.from_ms);
            intern(waiting, &above, sizeof above);
        }
    }

    arena_clear(&survey->arena);
    survey->stamps = intern_table_create(&survey->arena);
    survey->queue = arena_array(&survey->arena, sizeof(struct finding));
    for (size_t i = 0; i < found->len; i++) {
        struct finding finding = g_array_index(found, struct finding, i);
        intern(survey->stamps, &finding.stamp, sizeof finding.stamp);
        finding.service = arena_text(&survey->arena, finding.service);
        if (!visit->link->error && !intern_find(waiting, &finding.cell, sizeof finding.cell, &(uint32_t){0}))
            g_array_append_val(survey->queue, finding);
    }
    put_in_order(survey->queue);
    int64_t now_us = g_get_monotonic_time();
    /* By the next survey, every read must find the uploads whose marks this one has seen. */
    int64_t least_us =
        MAX(ROLLUP_QUIET_MS * 1000, address_can_spare_replica(visit->link->address) ? SETTLE_US : 0);
    survey->next_us = now_us + CLAMP(REST_FACTOR * (now_us - began_us), least_us, G_TIME_SPAN_MINUTE);
}

/* Leaves the cell, and those above it, to a later survey. */
static void put_off(struct survey *survey, struct cell cell)
{
    guint kept = 0;
    for (size_t i = 0; i < survey->queue->len; i++)
        if (!lies_above(g_array_index(survey->queue, struct finding, i).cell, cell))
            g_array_index(survey->queue, struct finding, kept++) =
                g_array_index(survey->queue, struct finding, i);
    g_array_set_size(survey->queue, kept);
}

/* Another server may have made it since, or more uploads may have come. Takes it off the queue if so. */
static bool is_still_due(struct visit *visit, struct survey *survey, struct finding next)
{
    SCOPED_ARENA(arena);
    GArray *now = arena_array(&arena, sizeof(struct finding));
    find_cells(visit->link,
               arena_printf(&arena, "level = " SQL_INT " AND service = " SQL_INT " AND time_ms = " SQL_INT,
                            next.cell.level, next.cell.service_id, next.cell.from_ms),
               now);
    if (now->len == 0 && !visit->link->error) {
        survey_advance(survey);
        return false;
    }
    struct catalog *catalog = visit_catalog(visit, next.service);
    const struct listed_service *service = catalog_find(catalog, catalog_key(next.service));
    if (!visit->link->error && g_array_index(now, struct finding, 0).stamp == next.stamp &&
        service->id == next.cell.service_id && catalog_keeps(catalog, service))
        return true;
    put_off(survey, next.cell);
    return false;
}

void cluster_find_stale(struct snapshot *snapshot, struct arena *arena, struct stale *out)
{
    struct visit *visit = visit_of(snapshot);
    struct survey *survey = visit->cluster->survey;
    if (survey->queue->len == 0 && g_get_monotonic_time() >= survey->next_us)
        take_survey(visit, survey);
    while (survey->queue->len > 0 && !visit->link->error) {
        struct finding next = g_array_index(survey->queue, struct finding, survey->queue->len - 1);
        if (!is_still_due(visit, survey, next))
            continue;
        if (next.cell.level >= FIRST_NAMED_LEVEL)
            visit->cluster->debug_stamp = debug_files_stamp(visit->link);
        *out = (struct stale){arena_text(arena, next.service), (unsigned)next.cell.level,
                              cell_span(next.cell), next.cell.service_id, next.stamp};
        return;
    }
}
