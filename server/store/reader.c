#include "store/reader.h"

#include "store/snapshot.h"

void reader_deinit(struct reader *reader)
{
    arena_clear(&reader->arena);
}

/* The row's summary and, if asked for, its data; or NULL if the series has no such vector. */
static sqlite3_stmt *find_vector(struct db *db, struct series_key key, int64_t content, bool with_data)
{
#define OF_UPLOAD " FROM vectors WHERE upload_id = ? AND position = ? AND content = ?"
#define OF_ROLLUP                                                                                            \
    " FROM rollup_blobs WHERE rollup_id = ? AND position = ? AND content = ? AND dictionary_id = ?"
    sqlite3_stmt *row =
        key.origin > 0
            ? db_query(db, with_data ? "SELECT summary, data" OF_UPLOAD : "SELECT summary" OF_UPLOAD,
                       DB_VALUES(DB_INT(key.origin), DB_INT(key.position), DB_INT(content)))
            : db_query(db, with_data ? "SELECT summary, data" OF_ROLLUP : "SELECT summary" OF_ROLLUP,
                       DB_VALUES(DB_INT(-key.origin), DB_INT(key.position), DB_INT(content),
                                 DB_INT(MAX(key.stacks_id, 0))));
    return db_next(db, row) ? row : NULL;
}

struct cursor reader_rollup_blob(struct reader *reader, struct arena *arena, int64_t rollup_id,
                                 int64_t content)
{
    sqlite3_stmt *row =
        db_query(reader->db,
                 "SELECT data FROM rollup_blobs"
                 " WHERE rollup_id = ? AND dictionary_id = 0 AND position = 0 AND content = ?",
                 DB_VALUES(DB_INT(rollup_id), DB_INT(content)));
    return blob_expand(arena, db_next(reader->db, row) ? db_blob(row, 0) : cursor_over(NULL, 0));
}

static void add_chunk(struct reader *reader, struct cursor chunk)
{
    if (!dictionary_reader_add(&reader->dictionary, chunk))
        db_damaged(reader->db, "a dictionary");
}

const struct stacks *reader_stacks(struct reader *reader, int64_t id)
{
    if (reader->bounds || reader->dictionary.stacks.id == id)
        return reader->bounds ? reader->bounds : &reader->dictionary.stacks;

    arena_clear(&reader->arena);
    dictionary_reader_init(&reader->dictionary, &reader->arena, id);
    if (id < 0) {
        add_chunk(reader, reader_rollup_blob(reader, &reader->arena, -id, CONTENT_STACKS));
    } else {
        sqlite3_stmt *row =
            db_query(reader->db, "SELECT data FROM dictionary_chunks WHERE dictionary_id = ? ORDER BY id",
                     DB_VALUES(DB_INT(id)));
        while (db_next(reader->db, row))
            add_chunk(reader, blob_expand(&reader->arena, db_blob(row, 0)));
    }
    return &reader->dictionary.stacks;
}

/* One call of reader_series. */
struct reading {
    struct reader *reader;
    struct arena *arena;
    struct series_key key;
    const struct stacks *stacks; /* NULL until there are rows to need them. */
};

static struct cursor read_data(struct reading *reading, sqlite3_stmt *row)
{
    reading->stacks = reader_stacks(reading->reader, reading->key.stacks_id);
    return blob_expand(reading->arena, db_blob(row, 1));
}

static bool read_metric(struct reading *reading, const struct metric_info *info, bool rows,
                        struct metric *out)
{
    struct db *db = reading->reader->db;
    sqlite3_stmt *row = info ? find_vector(db, reading->key, info->id, rows) : NULL;
    if (!row)
        return false;
    *out = (struct metric){.name = info->name, .unit = info->unit, .aggregation = info->aggregation};
    struct cursor data = rows ? read_data(reading, row) : cursor_over(NULL, 0);
    bool whole = metric_decode(db_blob(row, 0), rows ? &data : NULL, reading->stacks, reading->arena, out) &&
                 metric_rescale(out, info->decimals) && (reading->key.origin < 0) == (out->times != NULL);
    if (!whole)
        db_damaged(db, "a vector");
    return whole;
}

const struct stacks *reader_series(struct reader *reader, struct arena *arena, struct scan_parts parts,
                                   struct series *series)
{
    struct db *db = reader->db;
    struct series_key key = series->key;
    struct reading reading = {reader, arena, key, NULL};
    struct metric *metrics = arena_alloc(arena, G_N_ELEMENTS(parts.metrics) * sizeof *metrics);
    series->metrics = metrics;
    for (size_t i = 0; i < G_N_ELEMENTS(parts.metrics); i++)
        series->metric_count +=
            read_metric(&reading, parts.metrics[i], parts.rows, &metrics[series->metric_count]);

    sqlite3_stmt *row;
    if (parts.latencies && (row = find_vector(db, key, CONTENT_LATENCIES, true))) {
        struct cursor data = read_data(&reading, row);
        if (!latencies_decode(data, reading.stacks, arena, &series->latencies))
            db_damaged(db, "a latency profile");
    }
    if (parts.values && (row = find_vector(db, key, CONTENT_VALUES, true))) {
        struct cursor data = read_data(&reading, row);
        if (!values_decode(data, reading.stacks, arena, series))
            db_damaged(db, "a value profile");
    }
    return reading.stacks;
}

bool snapshot_list_contents(struct snapshot *snapshot, struct series_key key, GArray *out, GError **error)
{
    struct db *db = &snapshot->db;
    sqlite3_stmt *row =
        key.origin > 0
            ? db_query(db, "SELECT content FROM vectors WHERE upload_id = ? AND position = ?",
                       DB_VALUES(DB_INT(key.origin), DB_INT(key.position)))
            : db_query(db,
                       "SELECT content FROM rollup_blobs WHERE rollup_id = ? AND position = ? AND "
                       "dictionary_id = ?",
                       DB_VALUES(DB_INT(-key.origin), DB_INT(key.position), DB_INT(MAX(key.stacks_id, 0))));
    for (bool has_zero = false; db_next(db, row);) {
        int64_t content = sqlite3_column_int64(row, 0);
        if (content > 0 || (content >= CONTENT_VALUES && !has_zero))
            g_array_append_vals(out, &(int64_t){MAX(content, 0)}, 1);
        has_zero |= content == CONTENT_LATENCIES || content == CONTENT_VALUES;
    }
    return db_check(db, error);
}

bool snapshot_read(struct snapshot *snapshot, struct arena *arena, struct series_key key,
                   struct scan_parts parts, const struct stacks *bounds, struct series *out, GError **error)
{
    *out = (struct series){.key = key};
    reader_series(&(struct reader){.db = &snapshot->db, .bounds = bounds}, arena, parts, out);
    return db_check(&snapshot->db, error);
}
