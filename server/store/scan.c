/* The profiles that are read through a snapshot. */
#include <string.h>

#include "store/snapshot.h"
#include "store/vector.h"

/* A scan holds one dictionary and one upload in memory at a time. */
struct scan {
    struct db *db;
    const struct selection *selection;
    struct scan_parts parts;
    struct arena arena, dictionary_arena, upload_arena;
    GHashTable *label_sets; /* struct label_set, by id. */
    struct dictionary_reader dictionary;
};

struct label_set {
    int64_t id;
    struct labels labels;
    bool matches;
};

static const char *copy_text(struct arena *arena, sqlite3_stmt *row, int column)
{
    return arena_text(arena, db_text(row, column));
}

static void list_metrics(struct db *db, struct arena *arena, struct service *service)
{
    GArray *metrics = arena_array(arena, sizeof(struct metric_info));
    sqlite3_stmt *row = db_query(db,
                                 "SELECT name, unit, aggregation, longest_span_ms, decimals, id FROM metrics"
                                 " WHERE service_id = ? ORDER BY id",
                                 DB_VALUES(DB_INT(service->id)));
    while (db_next(db, row)) {
        struct metric_info metric = {.name = copy_text(arena, row, 0),
                                     .unit = copy_text(arena, row, 1),
                                     .longest_span_ms = sqlite3_column_int64(row, 3),
                                     .decimals = sqlite3_column_int(row, 4),
                                     .id = sqlite3_column_int64(row, 5)};
        if (!aggregation_parse(db_text(row, 2), &metric.aggregation) || metric.decimals > AMOUNT_MAX_DECIMALS)
            db_damaged(db, "a metric");
        g_array_append_val(metrics, metric);
    }
    service->metric_count = metrics->len;
    service->metrics = (const struct metric_info *)metrics->data;
}

bool snapshot_list_services(struct snapshot *snapshot, struct arena *arena, const char *name, GArray **out,
                            GError **error)
{
    struct db *db = &snapshot->db;
    *out = arena_array(arena, sizeof(struct service));
    sqlite3_stmt *row =
        name ? db_query(db, "SELECT name, id FROM services WHERE name = ?", DB_VALUES(DB_TEXT(name)))
             : db_query(db, "SELECT name, id FROM services WHERE NOT dropped ORDER BY name", NULL);
    while (db_next(db, row)) {
        struct service service = {.name = copy_text(arena, row, 0), .id = sqlite3_column_int64(row, 1)};
        list_metrics(db, arena, &service);
        g_array_append_val(*out, service);
    }
    return db_check(db, error);
}

static void scan_init(struct scan *scan, struct snapshot *snapshot, const struct selection *selection)
{
    *scan = (struct scan){.db = &snapshot->db, .selection = selection};
    scan->label_sets = arena_own(&scan->arena, g_hash_table_new(g_int64_hash, g_int64_equal),
                                 (GDestroyNotify)g_hash_table_unref);
}

static bool scan_finish(struct scan *scan, GError **error)
{
    arena_clear(&scan->upload_arena);
    arena_clear(&scan->dictionary_arena);
    arena_clear(&scan->arena);
    return db_check(scan->db, error);
}

/* The ids of those that have an upload in the range. */
static sqlite3_stmt *query_dictionaries(struct scan *scan)
{
    const struct selection *selection = scan->selection;
    return db_query(
        scan->db,
        "SELECT id FROM dictionaries d WHERE service_id = ?1 AND until_ms > ?2 AND from_ms < ?3 AND NOT "
        "dropped"
        " AND EXISTS (SELECT 1 FROM uploads WHERE dictionary_id = d.id AND start_ms >= ?2 AND start_ms < ?3)",
        DB_VALUES(DB_INT(selection->service->id), DB_INT(selection->from_ms), DB_INT(selection->until_ms)));
}

static const struct stacks *load_stacks(struct scan *scan, int64_t dictionary_id)
{
    if (scan->dictionary.stacks.id == dictionary_id)
        return &scan->dictionary.stacks;

    arena_clear(&scan->dictionary_arena);
    dictionary_reader_init(&scan->dictionary, &scan->dictionary_arena, dictionary_id);
    sqlite3_stmt *row =
        db_query(scan->db, "SELECT data FROM dictionary_chunks WHERE dictionary_id = ? ORDER BY id",
                 DB_VALUES(DB_INT(dictionary_id)));
    while (db_next(scan->db, row)) {
        struct cursor chunk = blob_expand(&scan->dictionary_arena, db_blob(row, 0));
        if (!dictionary_reader_add(&scan->dictionary, chunk))
            db_damaged(scan->db, "a dictionary");
    }
    return &scan->dictionary.stacks;
}

/* NULL unless the set is selected. Each is read and matched once in a scan. */
static const struct labels *selected_labels(struct scan *scan, int64_t id)
{
    struct label_set *set = g_hash_table_lookup(scan->label_sets, &id);
    if (!set) {
        set = ARENA_NEW(&scan->arena, struct label_set, 1);
        set->id = id;
        g_hash_table_add(scan->label_sets, set);
        sqlite3_stmt *row =
            db_query(scan->db, "SELECT labels FROM label_sets WHERE id = ?", DB_VALUES(DB_INT(id)));
        if (!db_next(scan->db, row)) {
            db_damaged(scan->db, "a label set");
            return NULL;
        }
        set->labels = labels_deserialize(&scan->arena, db_text(row, 0));
        if (!matchers_test(scan->selection->matchers, set->labels, &set->matches, &scan->db->error))
            return NULL;
    }
    return set->matches ? &set->labels : NULL;
}

/* Which series of which upload. */
struct series_key {
    int64_t upload_id, position;
};

/* The row's summary and, if asked for, its data; or NULL if the series has no such vector. */
static sqlite3_stmt *find_vector(struct scan *scan, struct series_key key, int64_t content, bool with_data)
{
    sqlite3_stmt *row = db_query(
        scan->db,
        with_data ? "SELECT summary, data FROM vectors WHERE upload_id = ? AND position = ? AND content = ?"
                  : "SELECT summary FROM vectors WHERE upload_id = ? AND position = ? AND content = ?",
        DB_VALUES(DB_INT(key.upload_id), DB_INT(key.position), DB_INT(content)));
    return db_next(scan->db, row) ? row : NULL;
}

static struct cursor vector_data(struct scan *scan, sqlite3_stmt *row)
{
    return blob_expand(&scan->upload_arena, db_blob(row, 1));
}

static bool read_metric(struct scan *scan, struct series_key key, const struct metric_info *info,
                        struct metric *out)
{
    sqlite3_stmt *row = info ? find_vector(scan, key, info->id, scan->parts.rows) : NULL;
    if (!row)
        return false;
    *out = (struct metric){.name = info->name, .unit = info->unit, .aggregation = info->aggregation};
    bool whole = metric_decode_summary(db_blob(row, 0), out) &&
                 (!scan->parts.rows || metric_decode_rows(vector_data(scan, row), &scan->dictionary.stacks,
                                                          &scan->upload_arena, out)) &&
                 metric_rescale(out, info->decimals);
    if (!whole)
        db_damaged(scan->db, "a vector");
    return whole;
}

static void read_series(struct scan *scan, struct series_key key, struct series *series)
{
    const struct stacks *stacks = &scan->dictionary.stacks;
    struct arena *arena = &scan->upload_arena;
    struct metric *metrics = ARENA_NEW(arena, struct metric, G_N_ELEMENTS(scan->parts.metrics));
    series->metrics = metrics;
    for (size_t i = 0; i < G_N_ELEMENTS(scan->parts.metrics); i++)
        series->metric_count +=
            read_metric(scan, key, scan->parts.metrics[i], &metrics[series->metric_count]);

    sqlite3_stmt *row = scan->parts.latencies ? find_vector(scan, key, CONTENT_LATENCIES, true) : NULL;
    if (row && !latencies_decode(vector_data(scan, row), stacks, arena, &series->latencies))
        db_damaged(scan->db, "a latency profile");
    row = scan->parts.values ? find_vector(scan, key, CONTENT_VALUES, true) : NULL;
    if (row && !values_decode(vector_data(scan, row), stacks, arena, series))
        db_damaged(scan->db, "a value profile");
}

static void read_all_series(struct scan *scan, int64_t dictionary_id, int64_t upload_id,
                            struct profile *profile)
{
    GArray *all = arena_array(&scan->upload_arena, sizeof(struct series));
    sqlite3_stmt *row = db_query(scan->db, "SELECT position, label_set_id FROM series WHERE upload_id = ?",
                                 DB_VALUES(DB_INT(upload_id)));
    while (db_next(scan->db, row)) {
        if (sqlite3_column_int64(row, 0) == 0)
            profile->process = sqlite3_column_int64(row, 1);
        const struct labels *labels = selected_labels(scan, sqlite3_column_int64(row, 1));
        if (!labels)
            continue;
        if (scan->parts.rows || scan->parts.latencies || scan->parts.values)
            profile->stacks = load_stacks(scan, dictionary_id);
        struct series series = {.labels = *labels};
        read_series(scan, (struct series_key){upload_id, sqlite3_column_int64(row, 0)}, &series);
        g_array_append_val(all, series);
    }
    profile->series_count = all->len;
    profile->series = (struct series *)all->data;
}

/* Once there is an error, no statement has any more rows. */
static void ask_to_proceed(struct scan *scan)
{
    if (!scan->db->error)
        scan->selection->proceed(scan->selection->context, &scan->db->error);
}

static void scan_uploads(struct scan *scan, int64_t dictionary_id, profile_visitor *visit, void *context)
{
    const struct selection *selection = scan->selection;
    sqlite3_stmt *row =
        db_query(scan->db,
                 "SELECT id, public_id, start_ms, duration_ns, health FROM uploads"
                 " WHERE dictionary_id = ? AND start_ms >= ? AND start_ms < ?",
                 DB_VALUES(DB_INT(dictionary_id), DB_INT(selection->from_ms), DB_INT(selection->until_ms)));
    while (db_next(scan->db, row)) {
        struct profile profile = {.service = selection->service->name,
                                  .start_ms = sqlite3_column_int64(row, 2),
                                  .duration_ns = sqlite3_column_int64(row, 3)};
        struct cursor id = db_blob(row, 1);
        memcpy(profile.id, id.at, MIN(cursor_size(id), sizeof profile.id));
        if (!health_decode(db_blob(row, 4), profile.health))
            db_damaged(scan->db, "an upload");
        read_all_series(scan, dictionary_id, sqlite3_column_int64(row, 0), &profile);
        if (profile.series_count > 0 && !scan->db->error)
            visit(context, &profile);
        arena_clear(&scan->upload_arena);
        ask_to_proceed(scan);
    }
}

bool snapshot_scan(struct snapshot *snapshot, const struct selection *selection, struct scan_parts parts,
                   profile_visitor *visit, void *context, GError **error)
{
    struct scan scan;
    scan_init(&scan, snapshot, selection);
    scan.parts = parts;
    for (sqlite3_stmt *row = query_dictionaries(&scan); db_next(scan.db, row);)
        scan_uploads(&scan, sqlite3_column_int64(row, 0), visit, context);
    return scan_finish(&scan, error);
}

bool snapshot_scan_stacks(struct snapshot *snapshot, const struct selection *selection, stacks_visitor *visit,
                          void *context, GError **error)
{
    struct scan scan;
    scan_init(&scan, snapshot, selection);
    for (sqlite3_stmt *row = query_dictionaries(&scan); db_next(scan.db, row);) {
        const struct stacks *stacks = load_stacks(&scan, sqlite3_column_int64(row, 0));
        if (!scan.db->error)
            visit(context, stacks);
        ask_to_proceed(&scan);
    }
    return scan_finish(&scan, error);
}
