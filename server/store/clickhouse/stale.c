/* Keeps rollups up to date with no transaction. After a change to a rollup's inputs, a mark with a random
 * token is inserted for it and for all above it. A server reads the sum of those tokens, makes the rollup,
 * and stores the sum with it as its stamp. The rollup is used only while its stamp is still the sum, so any
 * number of servers may make the same one.
 *
 * A rollup is made only after all below it, so the search for stale ones starts with the wide levels, and
 * looks only inside those that are stale. */
#include "store/clickhouse/backend.h"

#define FIRST_WIDE_LEVEL 7
/* The pause between two searches, as a multiple of the time that one takes. */
#define PAUSE_FACTOR 20
#define MAX_LISTED_IDS 4000

struct candidate {
    struct rollup_key key;
    int64_t stamp;
    int64_t made_ms, cost_ms; /* Of the last time that it was made, or 0. */
    const char *service;
};

struct stale_queue {
    struct arena arena;
    struct intern_table *stamps; /* Of the rollups that the last search found stale. */
    GArray *due;                 /* struct candidate: those that are due, the next last. */
    int64_t next_us;
};

void clickhouse_insert_marks(struct connection *conn, const struct stale_marks *marks)
{
    g_autoptr(GString) rows = g_string_new("");
    for (size_t i = 0; i < marks->items->len; i++) {
        struct stale_mark mark = g_array_index(marks->items, struct stale_mark, i);
        ROW_PUT(rows, mark.key.level, mark.key.service_id, mark.key.from_ms, 0, random_id(), mark.series, 0,
                0, 0, 0);
        row_put_text(rows, "");
        blob_put_varint(rows, 0);
    }
    connection_insert(conn, "rollups", rows);
}

const char *levels_from(struct arena *arena, unsigned first, unsigned end)
{
    struct sql_set set = sql_set_create(arena);
    for (unsigned level = first; level < end; level++)
        sql_set_add(set, level);
    return set.text->str;
}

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

/* Appends the stale rollups that meet the condition, and could be worth making. */
static void find_candidates(struct connection *conn, const char *condition, GArray *out)
{
    g_autoptr(GString) least = g_string_new("");
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        g_string_append_printf(least, "%s%u", i ? "," : "", levels[i].min_series);
    struct cursor rows = connection_select(conn,
                                           "SELECT level, service, time_ms, " SQL_STAMP
                                           ", max(made_ms), argMax(cost_ms, made_ms) FROM rollups WHERE %s"
                                           " GROUP BY level, service, time_ms"
                                           " HAVING NOT has(groupArray(stamp), " SQL_STAMP
                                           ") AND sum(series) >= [%s][level + 1]",
                                           condition, least->str);
    while (connection_next(conn, &rows)) {
        int64_t row[6];
        row_ints(&rows, row, G_N_ELEMENTS(row));
        g_array_append_vals(
            out, &(struct candidate){{row[0], row[1], row[2]}, row[3], row[4], .cost_ms = row[5]}, 1);
    }
}

/* All the stale rollups of the services that exist. */
static GArray *find_all(struct clickhouse_snapshot *snapshot, struct arena *arena)
{
    GArray *found = arena_array(arena, sizeof(struct candidate)),
           *services = arena_array(arena, sizeof(struct service));
    find_candidates(snapshot->conn, "level >= " G_STRINGIFY(FIRST_WIDE_LEVEL), found);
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
        struct rollup_key key = g_array_index(found, struct candidate, i).key;
        if (key.level != FIRST_WIDE_LEVEL || !g_hash_table_contains(names, &key.service_id))
            continue;
        sql_set_add(ids, key.service_id);
        sql_set_add(numbers, key.from_ms / width_ms);
        from_ms = MIN(from_ms, key.from_ms);
    }
    /* Long lists would exceed the size limit of a statement, and filter out little. */
    bool are_few = intern_count(ids.members) + intern_count(numbers.members) <= MAX_LISTED_IDS;
    if (ids.text->len > 0)
        find_candidates(snapshot->conn,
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
        if ((candidate.service = g_hash_table_lookup(names, &candidate.key.service_id)))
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
        count += rollup_key_span(g_array_index(found, struct candidate, i).key).until_ms <= until_ms;
    return count;
}

static bool lies_above(struct rollup_key key, struct rollup_key other)
{
    return key.service_id == other.service_id && key.level >= other.level &&
           key.from_ms == rollup_key_around(other.service_id, key.level, other.from_ms).from_ms;
}

static int compare_levels(const void *left, const void *right)
{
    return amount_descending(((const struct candidate *)left)->key.level,
                             ((const struct candidate *)right)->key.level);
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

/* Queues the rollups that are due, have not changed since the last search, and have none waiting below. */
static void refill(struct clickhouse_snapshot *snapshot, struct stale_queue *queue)
{
    SCOPED_ARENA(scratch);
    int64_t began_us = g_get_monotonic_time(), now_ms = time_now_ms();
    const GArray *found = find_all(snapshot, &scratch);
    struct intern_table *waiting = intern_table_create(&scratch);
    for (size_t i = 0; i < found->len; i++) {
        const struct candidate *candidate = &g_array_index(found, struct candidate, i);
        if (now_ms >= stale_due_ms(rollup_key_span(candidate->key), candidate->made_ms, candidate->cost_ms) &&
            intern_find(queue->stamps, &candidate->stamp, sizeof candidate->stamp, &(uint32_t){0}))
            continue;
        for (int64_t level = candidate->key.level; level < LEVEL_COUNT; level++) {
            struct rollup_key above =
                rollup_key_around(candidate->key.service_id, level, candidate->key.from_ms);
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
            !intern_find(waiting, &candidate.key, sizeof candidate.key, &(uint32_t){0}))
            g_array_append_val(queue->due, candidate);
    }
    put_in_order(queue->due);
    int64_t now_us = g_get_monotonic_time();
    /* By the next search, every read must find the uploads whose marks this one has seen. */
    int64_t least_us =
        MAX(ROLLUP_QUIET_MS * 1000, can_use_majority(snapshot->conn->config) ? VISIBLE_AFTER_US : 0);
    queue->next_us = now_us + CLAMP(PAUSE_FACTOR * (now_us - began_us), least_us, G_TIME_SPAN_MINUTE);
}

/* Leaves the rollup, and those above it, to a later search. */
static void postpone(struct stale_queue *queue, struct rollup_key key)
{
    guint kept = 0;
    for (size_t i = 0; i < queue->due->len; i++)
        if (!lies_above(g_array_index(queue->due, struct candidate, i).key, key))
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
    find_candidates(snapshot->conn,
                    arena_printf(&arena,
                                 "level = " SQL_INT " AND service = " SQL_INT " AND time_ms = " SQL_INT,
                                 next.key.level, next.key.service_id, next.key.from_ms),
                    now);
    if (now->len == 0 && !snapshot->conn->error) {
        stale_queue_pop(queue);
        return false;
    }
    struct catalog *catalog = snapshot_catalog(snapshot, next.service);
    const struct listed_service *service = catalog_find(catalog, catalog_key(next.service));
    if (!snapshot->conn->error && g_array_index(now, struct candidate, 0).stamp == next.stamp &&
        service->id == next.key.service_id && catalog_keeps(catalog, service))
        return true;
    postpone(queue, next.key);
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
        if (next.key.level >= FIRST_NAMED_LEVEL)
            snapshot->store->debug_stamp = debug_files_stamp(snapshot->conn);
        *out = (struct stale_rollup){arena_text(arena, next.service), (unsigned)next.key.level,
                                     rollup_key_span(next.key), next.key.service_id, next.stamp};
        return;
    }
}
