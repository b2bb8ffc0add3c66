/* The obvious store, done well: a row for each node of each profile.
 *
 *     ingest_baseline DATABASE UPLOADS_PER_COMMIT FILE...
 *
 * It has the server's durability and SQLite settings, prepared statements, frames interned in memory, and
 * one index, which serves a time range and grows only at its end. It prints the seconds that storing took.
 * Reading and decoding the uploads is left off its clock, although the server's figure includes them. */
#include <stdio.h>

#include "base/intern.h"
#include "base/times.h"
#include "import/import.h"
#include "store/sqlite/db.h"

static const char schema[] =
    "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 4096; PRAGMA synchronous = FULL;"
    "CREATE TABLE frames (id INTEGER PRIMARY KEY, symbol TEXT);"
    "CREATE TABLE series (id INTEGER PRIMARY KEY, public_id BLOB, service TEXT, labels TEXT);"
    "CREATE TABLE nodes (start_ms INTEGER, series_id INTEGER, node INTEGER, parent INTEGER, frame_id INTEGER,"
    " calls INTEGER, cpu INTEGER, wall INTEGER, unwinds INTEGER, latency BLOB);"
    "CREATE INDEX nodes_by_time ON nodes (start_ms);";

static const char *const metric_names[] = {"calls", "cpu", "wall", "unwinds"};
#define METRICS G_N_ELEMENTS(metric_names)

struct row {
    int64_t metrics[METRICS];
    const uint8_t *latency, *latency_end;
};

static const int64_t *intern_frames(struct db *db, struct intern_table *symbols, const struct stacks *stacks,
                                    struct arena *arena)
{
    int64_t *ids = ARENA_NEW(arena, int64_t, stacks->frame_count);
    for (size_t i = 0; i < stacks->frame_count; i++) {
        uint32_t next = intern_count(symbols);
        ids[i] = intern_text(symbols, stacks->frames[i].symbol);
        if (ids[i] == next)
            db_run(db, "INSERT INTO frames VALUES (?, ?)",
                   DB_VALUES(DB_INT(next), DB_TEXT(stacks->frames[i].symbol)));
    }
    return ids;
}

/* A node's whole histogram is one small blob in its row. A row for each bucket would be far slower. */
static void pack_latencies(struct latencies table, struct row *rows, struct arena *arena)
{
    uint8_t *at = arena_alloc(arena, 2 * (table.count + table.bucket_total) * VARINT_MAX_BYTES);
    for (size_t i = 0; i < table.count; i++) {
        rows[table.path[i]].latency = at;
        at = put_varint(at, cursor_varint(&table.timed));
        at = put_varint(at, cursor_varint(&table.max_ns));
        for (size_t left = table.bucket_count[i]; left > 0; left--)
            at = put_varint(put_varint(at, *table.bucket++), cursor_varint(&table.weight));
        rows[table.path[i]].latency_end = at;
    }
}

static const struct row *gather_rows(const struct series *series, size_t path_count, struct arena *arena)
{
    struct row *rows = ARENA_NEW(arena, struct row, path_count);
    for (size_t m = 0; m < METRICS; m++) {
        const struct metric *metric = series_find_metric(series, metric_names[m]);
        for (size_t i = 0; metric && i < metric->count; i++)
            rows[metric->path[i]].metrics[m] += (int64_t)metric->value[i];
    }
    pack_latencies(series->latencies, rows, arena);
    return rows;
}

/* The benchmark's uploads have one series each. */
static void store_profile(struct db *db, struct intern_table *symbols, const struct profile *profile,
                          const struct row *rows)
{
    SCOPED_ARENA(arena);
    GString *labels = arena_string(&arena);
    labels_serialize(profile->series->labels, labels);
    int64_t series_id = db_insert(
        db, "INSERT INTO series VALUES (NULL, ?, ?, ?)",
        DB_VALUES(DB_BLOB(profile->id, sizeof profile->id), DB_TEXT(profile->service), DB_TEXT(labels->str)));

    const struct stacks *stacks = profile->stacks;
    const int64_t *frames = intern_frames(db, symbols, stacks, &arena);
    for (size_t i = 1; i < stacks->path_count; i++) {
        const struct row *row = &rows[i];
        db_run(db, "INSERT INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               DB_VALUES(DB_INT(profile->start_ms), DB_INT(series_id), DB_INT(i),
                         DB_INT(stacks->paths[i].parent), DB_INT(frames[stacks->paths[i].frame]),
                         DB_INT(row->metrics[0]), DB_INT(row->metrics[1]), DB_INT(row->metrics[2]),
                         DB_INT(row->metrics[3]), DB_BLOB(row->latency, row->latency_end - row->latency)));
    }
}

static bool load(struct arena *arena, const char *path, struct import *out, GError **error)
{
    static const struct overrides none = {.from_ms = TIME_MIN_MS, .until_ms = TIME_MAX_MS};
    char *body;
    size_t size;
    return g_file_get_contents(path, &body, &size, error) &&
           import_profile(arena, cursor_over(arena_own(arena, body, g_free), size), &none, time_now_ms(), out,
                          error);
}

static bool store_batch(struct db *db, struct intern_table *symbols, char **paths, int count,
                        int64_t *elapsed_us, GError **error)
{
    SCOPED_ARENA(arena);
    struct import *batch = ARENA_NEW(&arena, struct import, count);
    const struct row **rows = ARENA_NEW(&arena, const struct row *, count);
    for (int i = 0; i < count; i++) {
        if (!load(&arena, paths[i], &batch[i], error))
            return false;
        rows[i] = gather_rows(batch[i].profile.series, batch[i].profile.stacks->path_count, &arena);
    }

    int64_t start_us = g_get_monotonic_time();
    db_run(db, "BEGIN IMMEDIATE", NULL);
    for (int i = 0; i < count; i++)
        store_profile(db, symbols, &batch[i].profile, rows[i]);
    bool committed = db_end(db, error);
    *elapsed_us += g_get_monotonic_time() - start_us;
    return committed;
}

int main(int argc, char **argv)
{
    int per_commit = argc > 3 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (per_commit < 1) {
        fputs("Usage: ingest_baseline DATABASE UPLOADS_PER_COMMIT FILE...\n", stderr);
        return 2;
    }
    SCOPED_ARENA(arena);
    struct intern_table *symbols = intern_table_create(&arena);
    g_autoptr(GError) error = NULL;
    struct db db;
    int64_t elapsed_us = 0;
    bool ok = db_init(&db, argv[1], SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, false, &error);
    if (ok)
        db_script(&db, schema);
    for (int first = 3; ok && first < argc; first += per_commit)
        ok = store_batch(&db, symbols, argv + first, MIN(per_commit, argc - first), &elapsed_us, &error);
    db_deinit(&db);

    if (ok)
        printf("%f\n", (double)elapsed_us / G_USEC_PER_SEC);
    else
        fprintf(stderr, "ingest_baseline: %s\n", error->message);
    return ok ? 0 : 1;
}
