/* Finds the cells whose rollups are to be made. One is made only after all below it, so where a wide one is
 * up to date there is no need to look further. */
#include <string.h>

#include "store/clickhouse/backend.h"

#define FIRST_WIDE_LEVEL 7
/* Between two surveys, as a multiple of the time that one takes. */
#define PAUSE_FACTOR 20
#define MAX_WIDE_CELLS 4000

struct candidate {
    struct cell cell;
    int64_t stamp;
    int64_t ready_ms; /* By how long it took to make before. */
    const char *service;
};

struct stale_queue {
    struct arena arena;
    struct intern_table *stamps; /* Of the cells that were stale in the last one. */
    GArray *due;                 /* struct candidate: those that are due, the next last. */
    int64_t next_us;
};

struct stale_queue *stale_queue_create(struct arena *arena)
{
    struct stale_queue *queue = ARENA_NEW(arena, struct stale_queue, 1);
    queue->stamps = intern_table_create(&queue->arena);
    queue->due = arena_array(&queue->arena, sizeof(struct candidate));
    arena_own(arena, &queue->arena, (GDestroyNotify)arena_clear);
    return queue;
}

void stale_queue_pop(struct stale_queue *queue)
{
    g_array_set_size(queue->due, queue->due->len - 1);
}

/* Appends the stale cells that meet the condition, and could be worth making. */
static void find_cells(struct connection *conn, const char *condition, GArray *out)
{
    g_autoptr(GString) least = g_string_new("");
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        g_string_append_printf(least, "%s%u", i ? "," : "", levels[i].min_series);
    struct cursor rows = connection_select(
        conn,
        "SELECT level, service, time_ms, " SQL_STAMP ", max(made_ms + " ROLLUP_COST_FACTOR
        " * cost_ms) FROM rollups WHERE %s"
        " GROUP BY level, service, time_ms"
        " HAVING NOT has(groupArray(stamp), " SQL_STAMP ") AND sum(series) >= [%s][level + 1]",
        condition, least->str);
    while (connection_next(conn, &rows)) {
        int64_t row[5];
        row_ints(&rows, row, G_N_ELEMENTS(row));
        g_array_append_vals(out, &(struct candidate){{row[0], row[1], row[2]}, row[3], .ready_ms = row[4]},
                            1);
    }
}

/* Of the services that there are. */
static GArray *find_all(struct clickhouse_snapshot *snapshot, struct arena *arena)
{
    GArray *found = arena_array(arena, sizeof(struct candidate)),
           *services = arena_array(arena, sizeof(struct service));
    find_cells(snapshot->conn, "level >= " G_STRINGIFY(FIRST_WIDE_LEVEL), found);
    if (found->len == 0)
        return found;
    catalog_list(snapshot_catalog(snapshot, NULL), arena, NULL, services);
    GHashTable *names = id_table_create(arena);
    for (struct service *service = (struct service *)services->data;
         service < (struct service *)services->data + services->len; service++)
        g_hash_table_insert(names, &service->id, (void *)service->name);

    struct sql_set ids = sql_set_create(arena), numbers = sql_set_create(arena);
    int64_t width_ms = levels[FIRST_WIDE_LEVEL].width_ms, from_ms = TIME_MAX_MS;
    for (size_t i = 0; i < found->len; i++) {
        struct cell cell = g_array_index(found, struct candidate, i).cell;
        if (cell.level != FIRST_WIDE_LEVEL || !g_hash_table_contains(names, &cell.service_id))
            continue;
        sql_set_add(ids, cell.service_id);
        sql_set_add(numbers, cell.from_ms / width_ms);
        from_ms = MIN(from_ms, cell.from_ms);
    }
    /* Long lists would pass the size of a statement, and narrow it little. */
    bool are_few = intern_count(ids.members) + intern_count(numbers.members) <= MAX_WIDE_CELLS;
    if (ids.text->len > 0)
        find_cells(snapshot->conn,
                   arena_printf(arena, "level IN (%s) AND time_ms >= " SQL_INT " %s",
                                levels_from(arena, 0, FIRST_WIDE_LEVEL), from_ms,
                                are_few ? arena_printf(arena,
                                                       "AND service IN (%s) AND intDiv(time_ms, " SQL_INT
                                                       ") IN (%s)",
                                                       ids.text->str, width_ms, numbers.text->str)
                                        : ""),
                   found);

    GArray *kept = arena_array(arena, sizeof(struct candidate));
    for (size_t i = 0; i < found->len; i++) {
        struct candidate candidate = g_array_index(found, struct candidate, i);
        if ((candidate.service = g_hash_table_lookup(names, &candidate.cell.service_id)))
            g_array_append_val(kept, candidate);
    }
    return kept;
}

int64_t clickhouse_count_stale(struct snapshot *base, int64_t until_ms)
{
    SCOPED_ARENA(arena);
    const GArray *found = find_all(snapshot_of(base), &arena);
    int64_t count = 0;
    for (size_t i = 0; i < found->len; i++)
        count += cell_span(g_array_index(found, struct candidate, i).cell).until_ms <= until_ms;
    return count;
}

static bool lies_above(struct cell cell, struct cell other)
{
    return cell.service_id == other.service_id && cell.level >= other.level &&
           cell.from_ms == cell_around(other.service_id, cell.level, other.from_ms).from_ms;
}

static int compare_levels(const void *left, const void *right)
{
    return amount_descending(((const struct candidate *)left)->cell.level,
                             ((const struct candidate *)right)->cell.level);
}

/* Each server goes through a level in an order of its own, and so they share the work. */
static void put_in_order(GArray *due)
{
    struct candidate *all = (struct candidate *)due->data;
    for (gint32 count = (gint32)due->len; count > 1; count--) {
        struct candidate *chosen = &all[g_random_int_range(0, count)], last = all[count - 1];
        all[count - 1] = *chosen;
        *chosen = last;
    }
    g_array_sort(due, compare_levels);
}

/* A cell is due once its time is over and it has not changed since the last survey. */
static void refill(struct clickhouse_snapshot *snapshot, struct stale_queue *queue)
{
    SCOPED_ARENA(scratch);
    int64_t began_us = g_get_monotonic_time(), now_ms = time_now_ms();
    const GArray *found = find_all(snapshot, &scratch);
    struct intern_table *waiting = intern_table_create(&scratch);
    for (size_t i = 0; i < found->len; i++) {
        const struct candidate *candidate = &g_array_index(found, struct candidate, i);
        if (now_ms >= MAX(cell_span(candidate->cell).until_ms + ROLLUP_GRACE_MS, candidate->ready_ms) &&
            intern_find(queue->stamps, &candidate->stamp, sizeof candidate->stamp, &(uint32_t){0}))
            continue;
        for (int64_t level = candidate->cell.level; level < LEVEL_COUNT; level++) {
            struct cell above = cell_around(candidate->cell.service_id, level, candidate->cell.from_ms);
            intern(waiting, &above, sizeof above);
        }
    }

    arena_clear(&queue->arena);
    queue->stamps = intern_table_create(&queue->arena);
    queue->due = arena_array(&queue->arena, sizeof(struct candidate));
    for (size_t i = 0; i < found->len; i++) {
        struct candidate candidate = g_array_index(found, struct candidate, i);
        intern(queue->stamps, &candidate.stamp, sizeof candidate.stamp);
        candidate.service = arena_text(&queue->arena, candidate.service);
        if (!snapshot->conn->error &&
            !intern_find(waiting, &candidate.cell, sizeof candidate.cell, &(uint32_t){0}))
            g_array_append_val(queue->due, candidate);
    }
    put_in_order(queue->due);
    int64_t now_us = g_get_monotonic_time();
    /* By the next survey, every read must find the uploads whose marks this one has seen. */
    int64_t least_us =
        MAX(ROLLUP_QUIET_MS * 1000, can_use_majority(snapshot->conn->config) ? VISIBLE_AFTER_US : 0);
    queue->next_us = now_us + CLAMP(PAUSE_FACTOR * (now_us - began_us), least_us, G_TIME_SPAN_MINUTE);
}

/* Leaves the cell, and those above it, to a later survey. */
static void postpone(struct stale_queue *queue, struct cell cell)
{
    guint kept = 0;
    for (size_t i = 0; i < queue->due->len; i++)
        if (!lies_above(g_array_index(queue->due, struct candidate, i).cell, cell))
            g_array_index(queue->due, struct candidate, kept++) =
                g_array_index(queue->due, struct candidate, i);
    g_array_set_size(queue->due, kept);
}

/* Another server may have made it since, or more uploads may have come. Takes it off the queue if so. */
static bool is_still_due(struct clickhouse_snapshot *snapshot, struct stale_queue *queue,
                         struct candidate next)
{
    SCOPED_ARENA(arena);
    GArray *now = arena_array(&arena, sizeof(struct candidate));
    find_cells(snapshot->conn,
               arena_printf(&arena, "level = " SQL_INT " AND service = " SQL_INT " AND time_ms = " SQL_INT,
                            next.cell.level, next.cell.service_id, next.cell.from_ms),
               now);
    if (now->len == 0 && !snapshot->conn->error) {
        stale_queue_pop(queue);
        return false;
    }
    struct catalog *catalog = snapshot_catalog(snapshot, next.service);
    const struct listed_service *service = catalog_find(catalog, catalog_key(next.service));
    if (!snapshot->conn->error && g_array_index(now, struct candidate, 0).stamp == next.stamp &&
        service->id == next.cell.service_id && catalog_keeps(catalog, service))
        return true;
    postpone(queue, next.cell);
    return false;
}

void clickhouse_find_stale(struct snapshot *base, struct arena *arena, struct stale_rollup *out)
{
    struct clickhouse_snapshot *snapshot = snapshot_of(base);
    struct stale_queue *queue = snapshot->store->stale_queue;
    if (queue->due->len == 0 && g_get_monotonic_time() >= queue->next_us)
        refill(snapshot, queue);
    while (queue->due->len > 0 && !snapshot->conn->error) {
        struct candidate next = g_array_index(queue->due, struct candidate, queue->due->len - 1);
        if (!is_still_due(snapshot, queue, next))
            continue;
        if (next.cell.level >= FIRST_NAMED_LEVEL)
            snapshot->store->debug_stamp = debug_files_stamp(snapshot->conn);
        *out = (struct stale_rollup){arena_text(arena, next.service), (unsigned)next.cell.level,
                                     cell_span(next.cell), next.cell.service_id, next.stamp};
        return;
    }
}
