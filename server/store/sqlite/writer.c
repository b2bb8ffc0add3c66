#include "store/sqlite/writer.h"

#include "store/sqlite/drop.h"
#include "store/sqlite/stale.h"

static int64_t insert_dictionary(struct writer *writer, int64_t service_id,
                                 const struct open_dictionary *open)
{
    int64_t highest_id = db_run(writer->db, "SELECT max(id) FROM dictionaries", NULL);
    int64_t id = writer->last_dictionary_id = MAX(writer->last_dictionary_id, highest_id) + 1;
    db_run(writer->db, "INSERT INTO dictionaries (id, service_id, from_ms, until_ms) VALUES (?, ?, ?, ?)",
           DB_VALUES(DB_INT(id), DB_INT(service_id), DB_INT(open->from_ms), DB_INT(open->until_ms)));
    return id;
}

static bool is_kept(struct db *db, int64_t dictionary_id)
{
    return db_run(db, "SELECT NOT dropped FROM dictionaries WHERE id = ?", DB_VALUES(DB_INT(dictionary_id)));
}

/* Brings the file up to date with the dictionary, and returns its id there. After a rollback there is no
 * telling how much of it the file has, so then, as after a drop, it is written afresh under a new id. */
static int64_t write_dictionary(struct writer *writer, int64_t service_id, struct open_dictionary *open)
{
    if (open->epoch != writer->epoch || !is_kept(writer->db, open->id)) {
        open->id = insert_dictionary(writer, service_id, open);
        open->stored = (struct dictionary_position){0};
        open->epoch = writer->epoch;
    }
    SCOPED_ARENA(arena);
    const GArray *builds;
    struct cursor chunk = open_dictionary_take_chunk(open, &arena, &builds);
    for (size_t i = 0; i < builds->len; i++)
        drop_postpone_debug_file(writer->db, g_array_index(builds, const char *, i), open->until_ms);
    if (cursor_size(chunk) > 0)
        db_run(writer->db, "INSERT INTO dictionary_chunks (dictionary_id, data) VALUES (?, ?)",
               DB_VALUES(DB_INT(open->id), db_bytes(chunk)));
    return open->id;
}

static int64_t write_metric(struct db *db, int64_t service_id, const struct record *record,
                            const struct record_vector *metric)
{
    struct db_value until = DB_INT(record->dictionary->until_ms);
    int64_t id = db_run(db, "SELECT id FROM metrics WHERE service_id = ? AND name = ? AND until_ms >= ?",
                        DB_VALUES(DB_INT(service_id), DB_TEXT(metric->name), until));
    if (!id)
        id = db_run(db,
                    "INSERT INTO metrics (service_id, name, until_ms, unit, aggregation, decimals)"
                    " VALUES (?1, ?2, ?3, ?4, ?5, 0) ON CONFLICT DO UPDATE SET until_ms = ?3 RETURNING id",
                    DB_VALUES(DB_INT(service_id), DB_TEXT(metric->name), until, DB_TEXT(metric->unit),
                              DB_TEXT(aggregation_names[metric->aggregation])));
    if (metric->aggregation == AGGREGATION_AVERAGE)
        db_run(db, "UPDATE metrics SET longest_span_ms = ?1 WHERE id = ?2 AND longest_span_ms < ?1",
               DB_VALUES(DB_INT(record->gauge_span_ms), DB_INT(id)));
    if (metric->decimals > 0)
        db_run(db, "UPDATE metrics SET decimals = ?1 WHERE id = ?2 AND decimals < ?1",
               DB_VALUES(DB_INT(metric->decimals), DB_INT(id)));
    return id;
}

static int64_t write_label_set(struct db *db, int64_t service_id, const char *labels, int64_t until_ms)
{
    const struct db_value *row = DB_VALUES(DB_INT(service_id), DB_TEXT(labels), DB_INT(until_ms));
    int64_t id =
        db_run(db, "SELECT id FROM label_sets WHERE service_id = ? AND labels = ? AND until_ms >= ?", row);
    return id ? id
              : db_run(db,
                       "INSERT INTO label_sets (service_id, labels, until_ms) VALUES (?1, ?2, ?3)"
                       " ON CONFLICT DO UPDATE SET until_ms = ?3 RETURNING id",
                       row);
}

static void write_series(struct db *db, int64_t service_id, int64_t upload_id, const struct record *record,
                         size_t position)
{
    const struct record_series *series = &record->series[position];
    int64_t label_set_id = write_label_set(db, service_id, series->labels, record->dictionary->until_ms);
    db_run(db, "INSERT INTO series (upload_id, position, label_set_id) VALUES (?, ?, ?)",
           DB_VALUES(DB_INT(upload_id), DB_INT(position), DB_INT(label_set_id)));
    for (size_t i = 0; i < series->vector_count; i++) {
        const struct record_vector *vector = &series->vectors[i];
        int64_t content = vector->content ? vector->content : write_metric(db, service_id, record, vector);
        db_run(db, "INSERT INTO vectors (upload_id, position, content, summary, data) VALUES (?, ?, ?, ?, ?)",
               DB_VALUES(DB_INT(upload_id), DB_INT(position), DB_INT(content), db_bytes(vector->summary),
                         db_bytes(vector->data)));
    }
}

static void write_upload(struct writer *writer, int64_t service_id, const struct record *record,
                         struct stale_marks *marks)
{
    int64_t dictionary_id = write_dictionary(writer, service_id, record->dictionary);
    int64_t upload_id =
        db_insert(writer->db,
                  "INSERT INTO uploads (service_id, public_id, dictionary_id, start_ms, duration_ns, health)"
                  " VALUES (?, ?, ?, ?, ?, ?)",
                  DB_VALUES(DB_INT(service_id), DB_BLOB(record->id, sizeof record->id), DB_INT(dictionary_id),
                            DB_INT(record->start_ms), DB_INT(record->duration_ns), db_bytes(record->health)));
    for (size_t i = 0; i < record->series_count; i++)
        write_series(writer->db, service_id, upload_id, record, i);
    int64_t longest_span_ms =
        record->has_gauges
            ? db_run(writer->db, "SELECT max(longest_span_ms) FROM metrics WHERE service_id = ?",
                     DB_VALUES(DB_INT(service_id)))
            : 0;
    stale_marks_add_upload(marks, service_id, record, longest_span_ms);
}

/* An upload that has been dropped is not a duplicate, even if its row has yet to be swept. */
static bool find_duplicate(struct db *db, int64_t service_id, const struct record *record)
{
    sqlite3_stmt *row = db_query(
        db,
        "SELECT start_ms, duration_ns, id, dictionary_id FROM uploads WHERE service_id = ? AND public_id = ?",
        DB_VALUES(DB_INT(service_id), DB_BLOB(record->id, sizeof record->id)));
    bool found = db_next(db, row);
    struct append *append = record->append;
    append->duplicate = found && is_kept(db, sqlite3_column_int64(row, 3));
    append->start_ms = append->duplicate ? sqlite3_column_int64(row, 0) : record->start_ms;
    append->duration_ns = append->duplicate ? sqlite3_column_int64(row, 1) : record->duration_ns;
    if (found && !append->duplicate)
        drop_sweep_upload(db, sqlite3_column_int64(row, 2));
    sqlite3_reset(row);
    return append->duplicate;
}

static bool check_metrics(struct db *db, int64_t service_id, const struct record *record, GError **error)
{
    sqlite3_stmt *row = db_query(db, "SELECT name, unit, aggregation FROM metrics WHERE service_id = ?",
                                 DB_VALUES(DB_INT(service_id)));
    while (db_next(db, row))
        if (!record_check_metric(record, db_text(row, 0), db_text(row, 1), db_text(row, 2), error))
            return false;
    return true;
}

static void add_record(struct writer *writer, const struct record *record, const GError *no_room,
                       struct stale_marks *marks)
{
    struct db *db = writer->db;
    GError **error = &record->append->error;
    const struct db_value *name = DB_VALUES(DB_TEXT(record->service));
    int64_t service_id = db_run(db, "SELECT id FROM services WHERE name = ?", name);
    if (find_duplicate(db, service_id, record) || !record_check_age(record, writer->retention_ms, error) ||
        !check_metrics(db, service_id, record, error) || !error_check(no_room, error))
        return;
    if (!service_id)
        service_id = db_insert(db, "INSERT INTO services (name) VALUES (?)", name);
    write_upload(writer, service_id, record, marks);
}

bool writer_write(struct writer *writer, struct commit_group *group, GError **error)
{
    SCOPED_ARENA(arena);
    db_run(writer->db, "BEGIN IMMEDIATE", NULL);
    g_autoptr(GError) no_room = sqlite_retention_check_room(writer->retention);
    struct stale_marks marks = stale_marks_create(&arena, false);
    for (const struct record *record; (record = commit_group_next(group));)
        add_record(writer, record, no_room, &marks);
    sqlite_insert_marks(writer->db, &marks);
    bool committed = db_end(writer->db, error);
    writer->epoch += !committed;
    return committed;
}
