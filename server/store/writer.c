#include "store/writer.h"

#include <string.h>

#include "profile/limits.h"
#include "store/vector.h"

/* Uploads that start in the same stretch share a dictionary, until it is full. */
#define STRETCH_MS (60 * 60 * 1000)
#define FULL_DICTIONARY_BYTES (64 * MIB)

/* A dictionary that is closed is never opened again: the next upload starts another. */
#define OPEN_DICTIONARIES_BYTES (256 * MIB)
#define IDLE_DICTIONARY_US (15 * G_TIME_SPAN_MINUTE)

struct stretch {
    int64_t service_id, from_ms;
};

struct open_dictionary {
    struct stretch stretch;
    int64_t id;
    struct dictionary *dictionary;
    size_t size_bytes;
    int64_t used_us;
    GList recency;
};

/* The open dictionaries are the only state kept outside the database. */
struct writer {
    struct db *db;
    GHashTable *dictionaries; /* By stretch. */
    GQueue by_recency;        /* The last one used is at the head. */
    size_t dictionary_bytes;
    struct arena arena;
    ZSTD_CCtx *compressor;
};

/* What the rows of one upload share. */
struct upload_rows {
    struct writer *writer;
    struct arena *arena;
    int64_t service_id, upload_id;
    struct renumbering numbers;
    GString *summary, *plain, *compressed;
};

static guint stretch_hash(const void *key)
{
    const struct stretch *stretch = key;
    return (guint)(stretch->service_id * 7919 + stretch->from_ms / STRETCH_MS);
}

static gboolean stretch_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct stretch)) == 0;
}

static void close_dictionary(struct writer *writer, struct open_dictionary *open)
{
    g_hash_table_remove(writer->dictionaries, &open->stretch);
    g_queue_unlink(&writer->by_recency, &open->recency);
    writer->dictionary_bytes -= open->size_bytes;
    dictionary_destroy(open->dictionary);
    g_free(open);
}

static void close_all_dictionaries(struct writer *writer)
{
    while (!g_queue_is_empty(&writer->by_recency))
        close_dictionary(writer, g_queue_peek_tail(&writer->by_recency));
}

static void close_stale_dictionaries(struct writer *writer, int64_t now_us)
{
    for (struct open_dictionary *oldest; (oldest = g_queue_peek_tail(&writer->by_recency));) {
        if (writer->dictionary_bytes <= OPEN_DICTIONARIES_BYTES &&
            now_us - oldest->used_us < IDLE_DICTIONARY_US)
            break;
        close_dictionary(writer, oldest);
    }
}

static struct open_dictionary *open_dictionary(struct writer *writer, int64_t service_id, int64_t start_ms)
{
    struct stretch stretch = {service_id, start_ms - start_ms % STRETCH_MS};
    struct open_dictionary *open = g_hash_table_lookup(writer->dictionaries, &stretch);
    if (open) {
        g_queue_unlink(&writer->by_recency, &open->recency);
    } else {
        open = g_new(struct open_dictionary, 1);
        *open = (struct open_dictionary){
            .stretch = stretch, .dictionary = dictionary_create(), .recency.data = open};
        open->id = db_insert(
            writer->db, "INSERT INTO dictionaries (service_id, from_ms, until_ms) VALUES (?, ?, ?)",
            DB_VALUES(DB_INT(service_id), DB_INT(stretch.from_ms), DB_INT(stretch.from_ms + STRETCH_MS)));
        g_hash_table_insert(writer->dictionaries, &open->stretch, open);
    }
    g_queue_push_head_link(&writer->by_recency, &open->recency);
    return open;
}

static void release_dictionary(struct writer *writer, struct open_dictionary *open)
{
    int64_t now_us = g_get_monotonic_time();
    size_t size_bytes = dictionary_size_bytes(open->dictionary);
    writer->dictionary_bytes += size_bytes - open->size_bytes;
    open->size_bytes = size_bytes;
    open->used_us = now_us;
    if (size_bytes > FULL_DICTIONARY_BYTES)
        close_dictionary(writer, open);
    close_stale_dictionaries(writer, now_us);
}

/* Empties `plain` into a parameter that lasts until the next call. */
static struct db_value compress_plain(struct upload_rows *rows)
{
    blob_compress(rows->writer->compressor, rows->plain, rows->compressed);
    g_string_truncate(rows->plain, 0);
    return DB_BLOB(rows->compressed->str, rows->compressed->len);
}

/* Sets the renumbering, and returns the id of the dictionary that it leads to. */
static int64_t write_stacks(struct upload_rows *rows, const struct profile *profile)
{
    struct open_dictionary *open = open_dictionary(rows->writer, rows->service_id, profile->start_ms);
    int64_t id = open->id;
    rows->numbers = dictionary_add(open->dictionary, profile->stacks, rows->arena, rows->plain);
    release_dictionary(rows->writer, open);
    if (rows->plain->len > 0)
        db_run(rows->writer->db, "INSERT INTO dictionary_chunks (dictionary_id, data) VALUES (?, ?)",
               DB_VALUES(DB_INT(id), compress_plain(rows)));
    return id;
}

static int64_t write_metric_info(struct upload_rows *rows, const struct metric *metric)
{
    struct db *db = rows->writer->db;
    int64_t id = db_run(db, "SELECT id FROM metrics WHERE service_id = ? AND name = ?",
                        DB_VALUES(DB_INT(rows->service_id), DB_TEXT(metric->name)));
    if (!id)
        id = db_insert(
            db,
            "INSERT INTO metrics (service_id, name, unit, aggregation, decimals) VALUES (?, ?, ?, 'sum', 0)",
            DB_VALUES(DB_INT(rows->service_id), DB_TEXT(metric->name), DB_TEXT(metric->unit)));
    if (metric->decimals > 0)
        db_run(db, "UPDATE metrics SET decimals = ?1 WHERE id = ?2 AND decimals < ?1",
               DB_VALUES(DB_INT(metric->decimals), DB_INT(id)));
    return id;
}

static int64_t write_label_set(struct upload_rows *rows, struct labels labels)
{
    struct db *db = rows->writer->db;
    labels_serialize(labels, rows->plain);
    const struct db_value *key = DB_VALUES(DB_INT(rows->service_id), DB_TEXT(rows->plain->str));
    int64_t id = db_run(db, "SELECT id FROM label_sets WHERE service_id = ? AND labels = ?", key);
    if (!id)
        id = db_insert(db, "INSERT INTO label_sets (service_id, labels) VALUES (?, ?)", key);
    g_string_truncate(rows->plain, 0);
    return id;
}

/* Stores, and empties, `summary` and `plain`. */
static void write_vector(struct upload_rows *rows, size_t position, int64_t content)
{
    db_run(rows->writer->db,
           "INSERT INTO vectors (upload_id, position, content, summary, data) VALUES (?, ?, ?, ?, ?)",
           DB_VALUES(DB_INT(rows->upload_id), DB_INT(position), DB_INT(content),
                     DB_BLOB(rows->summary->str, rows->summary->len), compress_plain(rows)));
    g_string_truncate(rows->summary, 0);
}

static void write_series(struct upload_rows *rows, size_t position, const struct series *series)
{
    int64_t label_set_id = write_label_set(rows, series->labels);
    db_run(rows->writer->db, "INSERT INTO series (upload_id, position, label_set_id) VALUES (?, ?, ?)",
           DB_VALUES(DB_INT(rows->upload_id), DB_INT(position), DB_INT(label_set_id)));
    for (size_t i = 0; i < series->metric_count; i++) {
        metric_encode_summary(&series->metrics[i], rows->summary);
        metric_encode_rows(&series->metrics[i], rows->numbers, rows->plain);
        write_vector(rows, position, write_metric_info(rows, &series->metrics[i]));
    }
    if (series->latencies.count > 0) {
        latencies_encode(&series->latencies, rows->numbers, rows->plain);
        write_vector(rows, position, CONTENT_LATENCIES);
    }
    if (series->value_count > 0) {
        values_encode(series, rows->numbers, rows->plain);
        write_vector(rows, position, CONTENT_VALUES);
    }
}

static void write_upload(struct writer *writer, int64_t service_id, const struct profile *profile)
{
    SCOPED_ARENA(arena);
    struct upload_rows rows = {.writer = writer,
                               .arena = &arena,
                               .service_id = service_id,
                               .summary = arena_string(&arena),
                               .plain = arena_string(&arena),
                               .compressed = arena_string(&arena)};
    int64_t dictionary_id = write_stacks(&rows, profile);

    GString *health = arena_string(&arena);
    health_encode(profile->health, health);
    rows.upload_id =
        db_insert(writer->db,
                  "INSERT INTO uploads (service_id, public_id, dictionary_id, start_ms, duration_ns, health)"
                  " VALUES (?, ?, ?, ?, ?, ?)",
                  DB_VALUES(DB_INT(service_id), DB_BLOB(profile->id, sizeof profile->id),
                            DB_INT(dictionary_id), DB_INT(profile->start_ms), DB_INT(profile->duration_ns),
                            DB_BLOB(health->str, health->len)));
    for (size_t i = 0; i < profile->series_count; i++)
        write_series(&rows, i, &profile->series[i]);
}

static bool find_duplicate(struct db *db, int64_t service_id, struct append *append)
{
    sqlite3_stmt *row =
        db_query(db, "SELECT start_ms, duration_ns FROM uploads WHERE service_id = ? AND public_id = ?",
                 DB_VALUES(DB_INT(service_id), DB_BLOB(append->profile->id, PROFILE_ID_BYTES)));
    append->duplicate = db_next(db, row);
    append->start_ms = append->duplicate ? sqlite3_column_int64(row, 0) : append->profile->start_ms;
    append->duration_ns = append->duplicate ? sqlite3_column_int64(row, 1) : append->profile->duration_ns;
    sqlite3_reset(row);
    return append->duplicate;
}

/* Adding bytes to nanoseconds would give a wrong number. */
static bool check_units(struct db *db, int64_t service_id, const struct profile *profile, GError **error)
{
    sqlite3_stmt *row =
        db_query(db, "SELECT name, unit FROM metrics WHERE service_id = ?", DB_VALUES(DB_INT(service_id)));
    while (db_next(db, row)) {
        for (size_t i = 0; i < profile->series_count; i++) {
            const struct metric *metric = series_find_metric(&profile->series[i], db_text(row, 0));
            if (metric && strcmp(metric->unit, db_text(row, 1)) != 0)
                return FAIL(error, FAILURE_CONFLICT,
                            "%s has the metric %s in %s, not %s; rename the metric or the service",
                            profile->service, metric->name, db_text(row, 1), metric->unit);
        }
    }
    return true;
}

struct writer *writer_create(struct db *db)
{
    struct writer *writer = g_new0(struct writer, 1);
    writer->db = db;
    writer->dictionaries = g_hash_table_new(stretch_hash, stretch_equal);
    writer->compressor = blob_compressor_create(&writer->arena);
    return writer;
}

void writer_destroy(struct writer *writer)
{
    close_all_dictionaries(writer);
    g_hash_table_unref(writer->dictionaries);
    arena_clear(&writer->arena);
    g_free(writer);
}

void writer_begin(struct writer *writer)
{
    db_run(writer->db, "BEGIN IMMEDIATE", NULL);
}

void writer_add(struct writer *writer, struct append *append)
{
    const struct db_value *name = DB_VALUES(DB_TEXT(append->profile->service));
    int64_t service_id = db_run(writer->db, "SELECT id FROM services WHERE name = ?", name);
    if (!service_id)
        service_id = db_insert(writer->db, "INSERT INTO services (name) VALUES (?)", name);
    if (!find_duplicate(writer->db, service_id, append) &&
        check_units(writer->db, service_id, append->profile, &append->error))
        write_upload(writer, service_id, append->profile);
}

bool writer_commit(struct writer *writer, GError **error)
{
    if (db_end(writer->db, error))
        return true;
    /* They now hold entries that the file does not. */
    close_all_dictionaries(writer);
    return false;
}
