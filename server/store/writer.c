#include "store/writer.h"

#include <string.h>

static struct db_value blob_of(struct cursor bytes)
{
    return DB_BLOB(bytes.at, cursor_size(bytes));
}

/* Brings the file up to date with the dictionary, and returns its id there. After a rollback there is no
 * telling how much of it the file has, so it is written afresh under a new id. */
static int64_t write_dictionary(struct writer *writer, int64_t service_id, struct open_dictionary *open)
{
    if (open->id == 0 || open->epoch != writer->epoch) {
        open->id =
            db_insert(writer->db, "INSERT INTO dictionaries (service_id, from_ms, until_ms) VALUES (?, ?, ?)",
                      DB_VALUES(DB_INT(service_id), DB_INT(open->from_ms), DB_INT(open->until_ms)));
        open->stored = (struct dictionary_mark){0};
        open->epoch = writer->epoch;
    }
    SCOPED_ARENA(arena);
    GString *chunk = arena_string(&arena);
    g_mutex_lock(&open->mutex);
    bool grew = dictionary_write_chunk(open->dictionary, &open->stored, chunk);
    g_mutex_unlock(&open->mutex);
    if (grew)
        db_run(writer->db, "INSERT INTO dictionary_chunks (dictionary_id, data) VALUES (?, ?)",
               DB_VALUES(DB_INT(open->id), blob_of(blob_compress(&arena, chunk, BLOB_TEXT))));
    return open->id;
}

static int64_t write_metric(struct db *db, int64_t service_id, const struct record *record,
                            const struct record_vector *metric)
{
    int64_t id = db_run(db, "SELECT id FROM metrics WHERE service_id = ? AND name = ?",
                        DB_VALUES(DB_INT(service_id), DB_TEXT(metric->name)));
    if (!id)
        id = db_insert(
            db, "INSERT INTO metrics (service_id, name, unit, aggregation, decimals) VALUES (?, ?, ?, ?, 0)",
            DB_VALUES(DB_INT(service_id), DB_TEXT(metric->name), DB_TEXT(metric->unit),
                      DB_TEXT(aggregation_names[metric->aggregation])));
    if (metric->aggregation == AGGREGATION_AVERAGE)
        db_run(db, "UPDATE metrics SET longest_span_ms = ?1 WHERE id = ?2 AND longest_span_ms < ?1",
               DB_VALUES(DB_INT(record->gauge_span_ms), DB_INT(id)));
    if (metric->decimals > 0)
        db_run(db, "UPDATE metrics SET decimals = ?1 WHERE id = ?2 AND decimals < ?1",
               DB_VALUES(DB_INT(metric->decimals), DB_INT(id)));
    return id;
}

static int64_t write_label_set(struct db *db, int64_t service_id, const char *labels)
{
    const struct db_value *key = DB_VALUES(DB_INT(service_id), DB_TEXT(labels));
    int64_t id = db_run(db, "SELECT id FROM label_sets WHERE service_id = ? AND labels = ?", key);
    return id ? id : db_insert(db, "INSERT INTO label_sets (service_id, labels) VALUES (?, ?)", key);
}

static void write_series(struct db *db, int64_t service_id, int64_t upload_id, const struct record *record,
                         size_t position)
{
    const struct record_series *series = &record->series[position];
    int64_t label_set_id = write_label_set(db, service_id, series->labels);
    db_run(db, "INSERT INTO series (upload_id, position, label_set_id) VALUES (?, ?, ?)",
           DB_VALUES(DB_INT(upload_id), DB_INT(position), DB_INT(label_set_id)));
    for (size_t i = 0; i < series->vector_count; i++) {
        const struct record_vector *vector = &series->vectors[i];
        int64_t content = vector->content ? vector->content : write_metric(db, service_id, record, vector);
        db_run(db, "INSERT INTO vectors (upload_id, position, content, summary, data) VALUES (?, ?, ?, ?, ?)",
               DB_VALUES(DB_INT(upload_id), DB_INT(position), DB_INT(content), blob_of(vector->summary),
                         blob_of(vector->data)));
    }
}

static void write_upload(struct writer *writer, int64_t service_id, const struct record *record)
{
    int64_t dictionary_id = write_dictionary(writer, service_id, record->dictionary);
    int64_t upload_id =
        db_insert(writer->db,
                  "INSERT INTO uploads (service_id, public_id, dictionary_id, start_ms, duration_ns, health)"
                  " VALUES (?, ?, ?, ?, ?, ?)",
                  DB_VALUES(DB_INT(service_id), DB_BLOB(record->id, sizeof record->id), DB_INT(dictionary_id),
                            DB_INT(record->start_ms), DB_INT(record->duration_ns), blob_of(record->health)));
    for (size_t i = 0; i < record->series_count; i++)
        write_series(writer->db, service_id, upload_id, record, i);
}

static bool find_duplicate(struct db *db, int64_t service_id, const struct record *record)
{
    struct append *append = record->append;
    sqlite3_stmt *row =
        db_query(db, "SELECT start_ms, duration_ns FROM uploads WHERE service_id = ? AND public_id = ?",
                 DB_VALUES(DB_INT(service_id), DB_BLOB(record->id, sizeof record->id)));
    append->duplicate = db_next(db, row);
    append->start_ms = append->duplicate ? sqlite3_column_int64(row, 0) : record->start_ms;
    append->duration_ns = append->duplicate ? sqlite3_column_int64(row, 1) : record->duration_ns;
    sqlite3_reset(row);
    return append->duplicate;
}

/* NULL if the record lacks the metric. */
static const struct record_vector *find_metric(const struct record *record, const char *metric)
{
    for (const struct record_series *series = record->series; series < record->series + record->series_count;
         series++)
        for (size_t i = 0; i < series->vector_count; i++)
            if (g_strcmp0(series->vectors[i].name, metric) == 0)
                return &series->vectors[i];
    return NULL;
}

/* Adding bytes to nanoseconds would give a wrong number, and so would adding a running total to an increase.
 */
static bool check_metrics(struct db *db, int64_t service_id, const struct record *record, GError **error)
{
    sqlite3_stmt *row = db_query(db, "SELECT name, unit, aggregation FROM metrics WHERE service_id = ?",
                                 DB_VALUES(DB_INT(service_id)));
    while (db_next(db, row)) {
        const char *name = db_text(row, 0), *unit = db_text(row, 1), *aggregation = db_text(row, 2);
        const struct record_vector *metric = find_metric(record, name);
        if (metric && strcmp(metric->unit, unit) != 0)
            return FAIL(error, FAILURE_CONFLICT,
                        "%s has the metric %s in %s, not %s; rename the metric or the service",
                        record->service, name, unit, metric->unit);
        if (metric && strcmp(aggregation_names[metric->aggregation], aggregation) != 0)
            return FAIL(error, FAILURE_CONFLICT,
                        "%s has the metric %s with the aggregation \"%s\", and this upload's is \"%s\"; "
                        "send it with another metric= or service=",
                        record->service, name, aggregation, aggregation_names[metric->aggregation]);
    }
    return true;
}

void writer_begin(struct writer *writer)
{
    db_run(writer->db, "BEGIN IMMEDIATE", NULL);
}

void writer_add(struct writer *writer, const struct record *record)
{
    const struct db_value *name = DB_VALUES(DB_TEXT(record->service));
    int64_t service_id = db_run(writer->db, "SELECT id FROM services WHERE name = ?", name);
    if (!service_id)
        service_id = db_insert(writer->db, "INSERT INTO services (name) VALUES (?)", name);
    if (!find_duplicate(writer->db, service_id, record) &&
        check_metrics(writer->db, service_id, record, &record->append->error))
        write_upload(writer, service_id, record);
}

bool writer_commit(struct writer *writer, GError **error)
{
    bool committed = db_end(writer->db, error);
    writer->epoch += !committed;
    return committed;
}
