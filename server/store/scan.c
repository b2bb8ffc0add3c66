/* The profiles that are read through a snapshot: rollups, and the uploads in the gaps between them. */
#include <string.h>

#include "profile/limits.h"
#include "store/reader.h"
#include "store/roster.h"
#include "store/shelf.h"
#include "store/snapshot.h"

/* Past this, the label sets that have been read are forgotten. */
#define MAX_LABELS_BYTES (8 * MIB)

/* A scan holds one dictionary, and one upload or series of a rollup, in memory at a time. */
struct scan {
    struct db *db;
    const struct selection *selection;
    struct scan_parts parts;
    /* It has one of the two. */
    profile_visitor *visit;
    stacks_visitor *visit_stacks;
    void *context;

    struct arena labels_arena, visit_arena;
    GHashTable *label_sets; /* struct label_set, by id. */
    struct reader reader;
};

struct label_set {
    int64_t id;
    struct labels labels;
    bool matches;
};

struct span selection_gap(const struct selection *selection, size_t rollup)
{
    const struct rollup *all = selection->rollups;
    return (struct span){rollup > 0 ? all[rollup - 1].span.until_ms : selection->from_ms,
                         rollup < selection->rollup_count ? all[rollup].span.from_ms : selection->until_ms};
}

/* Once there is an error, no statement has any more rows. */
static void ask_to_proceed(struct scan *scan)
{
    if (!scan->db->error)
        scan->selection->proceed(scan->selection->context, &scan->db->error);
}

static void visit_profile(struct scan *scan, const struct profile *profile)
{
    if (profile->series_count > 0 && !scan->db->error)
        scan->visit(scan->context, profile);
    arena_clear(&scan->visit_arena);
    if (scan->labels_arena.size_bytes > MAX_LABELS_BYTES) {
        g_hash_table_remove_all(scan->label_sets);
        arena_clear(&scan->labels_arena);
    }
    ask_to_proceed(scan);
}

static void visit_stacks(struct scan *scan, int64_t id)
{
    if (scan->reader.dictionary.stacks.id == id)
        return;
    const struct stacks *stacks = reader_stacks(&scan->reader, id);
    if (!scan->db->error)
        scan->visit_stacks(scan->context, stacks);
    ask_to_proceed(scan);
}

static bool is_selected(struct scan *scan, struct labels labels)
{
    const struct matchers *matchers = scan->selection->matchers;
    bool matches = true;
    return !scan->db->error && (!matchers || matchers_test(matchers, labels, &matches, &scan->db->error)) &&
           matches;
}

/* NULL unless the set is selected. Each is mostly read and matched once in a scan. */
static const struct labels *selected_labels(struct scan *scan, int64_t id)
{
    struct label_set *set = g_hash_table_lookup(scan->label_sets, &id);
    if (!set) {
        set = ARENA_NEW(&scan->labels_arena, struct label_set, 1);
        set->id = id;
        g_hash_table_add(scan->label_sets, set);
        sqlite3_stmt *row =
            db_query(scan->db, "SELECT labels FROM label_sets WHERE id = ?", DB_VALUES(DB_INT(id)));
        if (!db_next(scan->db, row)) {
            db_damaged(scan->db, "a label set");
            return NULL;
        }
        set->labels = labels_deserialize(&scan->labels_arena, db_text(row, 0));
        set->matches = is_selected(scan, set->labels);
    }
    return set->matches ? &set->labels : NULL;
}

/* `series` has its labels and its key. */
static void read_series(struct scan *scan, struct profile *profile, struct series *series)
{
    const struct stacks *stacks = reader_series(&scan->reader, &scan->visit_arena, scan->parts, series);
    profile->stacks = stacks ? stacks : profile->stacks;
}

static void read_all_series(struct scan *scan, int64_t dictionary_id, int64_t upload_id,
                            struct profile *profile)
{
    GArray *all = arena_array(&scan->visit_arena, sizeof(struct series));
    sqlite3_stmt *row = db_query(scan->db, "SELECT position, label_set_id FROM series WHERE upload_id = ?",
                                 DB_VALUES(DB_INT(upload_id)));
    while (db_next(scan->db, row)) {
        struct series series = {.key = {upload_id, dictionary_id, sqlite3_column_int(row, 0)}};
        if (series.key.position == 0)
            profile->process = sqlite3_column_int64(row, 1);
        const struct labels *labels = selected_labels(scan, sqlite3_column_int64(row, 1));
        if (!labels)
            continue;
        series.labels = *labels;
        read_series(scan, profile, &series);
        g_array_append_val(all, series);
    }
    profile->series_count = all->len;
    profile->series = (struct series *)all->data;
}

/* Those that start in `starts`. */
static void scan_uploads(struct scan *scan, int64_t dictionary_id, struct span starts, struct span gap)
{
    sqlite3_stmt *row =
        db_query(scan->db,
                 "SELECT id, public_id, start_ms, duration_ns, health FROM uploads"
                 " WHERE dictionary_id = ? AND start_ms >= ? AND start_ms < ?",
                 DB_VALUES(DB_INT(dictionary_id), DB_INT(starts.from_ms), DB_INT(starts.until_ms)));
    while (db_next(scan->db, row)) {
        struct profile profile = {.service = scan->selection->service->name,
                                  .start_ms = sqlite3_column_int64(row, 2),
                                  .duration_ns = sqlite3_column_int64(row, 3),
                                  .within = gap};
        struct cursor id = db_blob(row, 1);
        memcpy(profile.id, id.at, MIN(cursor_size(id), sizeof profile.id));
        if (!health_decode(db_blob(row, 4), profile.health))
            db_damaged(scan->db, "an upload");
        read_all_series(scan, dictionary_id, sqlite3_column_int64(row, 0), &profile);
        visit_profile(scan, &profile);
    }
}

static void scan_gap(struct scan *scan, struct span gap)
{
    if (gap.from_ms >= gap.until_ms)
        return;
    struct span starts = {MAX(gap.from_ms, 0) - scan->selection->reach_ms, gap.until_ms};
    sqlite3_stmt *row = db_query(
        scan->db,
        "SELECT id FROM dictionaries d WHERE service_id = ?1 AND until_ms > ?2 AND until_ms < ?3 + ?4"
        " AND NOT dropped"
        " AND EXISTS (SELECT 1 FROM uploads WHERE dictionary_id = d.id AND start_ms >= ?2 AND start_ms < ?3)",
        DB_VALUES(DB_INT(scan->selection->service->id), DB_INT(starts.from_ms), DB_INT(starts.until_ms),
                  DB_INT(STRETCH_MS)));
    while (db_next(scan->db, row))
        if (scan->visit_stacks)
            visit_stacks(scan, sqlite3_column_int64(row, 0));
        else
            scan_uploads(scan, sqlite3_column_int64(row, 0), starts, gap);
}

/* A rollup that is being scanned. */
struct open_rollup {
    const struct rollup *rollup;
    struct roster roster;
    bool *selected; /* By position. */
};

static const struct rolled_series *series_at(const struct open_rollup *open, uint32_t position)
{
    return &g_array_index(open->roster.series, struct rolled_series, position);
}

static int64_t stacks_id_at(const struct open_rollup *open, size_t index)
{
    int64_t id = g_array_index(open->roster.stacks_ids, int64_t, index);
    return id ? id : -open->rollup->id;
}

static struct profile rolled_profile(struct scan *scan, const struct open_rollup *open,
                                     const struct extent *extent, size_t most_series)
{
    return (struct profile){.service = scan->selection->service->name,
                            .series = ARENA_NEW(&scan->visit_arena, struct series, most_series),
                            .within = open->rollup->span,
                            .rolled = extent,
                            .hidden = open->rollup->hidden};
}

static void scan_cohorts(struct scan *scan, struct arena *arena, struct open_rollup *open)
{
    struct cursor blob = reader_rollup_blob(&scan->reader, arena, open->rollup->id, CONTENT_COHORTS);
    if (!roster_decode_cohorts(blob, arena, &open->roster))
        db_damaged(scan->db, "a rollup");
    for (size_t i = 0; i < open->roster.cohorts->len && !scan->db->error; i++) {
        const struct cohort *cohort = &g_array_index(open->roster.cohorts, struct cohort, i);
        struct profile profile = rolled_profile(scan, open, &cohort->extent, cohort->count);
        for (size_t k = 0; k < cohort->count; k++)
            if (open->selected[cohort->positions[k]])
                profile.series[profile.series_count++].labels = series_at(open, cohort->positions[k])->labels;
        visit_profile(scan, &profile);
    }
}

static void scan_rolled_series(struct scan *scan, const struct open_rollup *open, int64_t stacks_id)
{
    for (uint32_t position = 0; position < open->roster.series->len; position++) {
        if (!open->selected[position])
            continue;
        const struct rolled_series *rolled = series_at(open, position);
        struct profile profile = rolled_profile(scan, open, &rolled->extent, 1);
        profile.series[0] = (struct series){rolled->labels, .key = {-open->rollup->id, stacks_id, position}};
        read_series(scan, &profile, profile.series);
        profile.series_count =
            rolled->extent.uploads > 0 || profile.series->metric_count > 0 || scan->parts.keys;
        visit_profile(scan, &profile);
    }
}

static bool is_any_part(struct scan_parts parts)
{
    return parts.metrics[0] || parts.metrics[1] || parts.latencies || parts.values || parts.keys;
}

static void scan_rollup(struct scan *scan, const struct rollup *rollup)
{
    SCOPED_ARENA(arena);
    struct open_rollup open = {.rollup = rollup};
    if (!roster_decode_series(reader_rollup_blob(&scan->reader, &arena, rollup->id, CONTENT_SERIES), &arena,
                              &open.roster))
        db_damaged(scan->db, "a rollup");
    open.selected = ARENA_NEW(&arena, bool, open.roster.series->len);
    for (uint32_t position = 0; scan->visit && position < open.roster.series->len; position++)
        open.selected[position] = is_selected(scan, series_at(&open, position)->labels);

    if (scan->visit && !is_any_part(scan->parts)) {
        scan_cohorts(scan, &arena, &open);
        return;
    }
    for (size_t i = 0; i < open.roster.stacks_ids->len; i++)
        if (scan->visit)
            scan_rolled_series(scan, &open, stacks_id_at(&open, i));
        else
            visit_stacks(scan, stacks_id_at(&open, i));
}

static bool run_scan(struct scan scan, GError **error)
{
    const struct selection *selection = scan.selection;
    scan.reader.db = scan.db;
    scan.label_sets = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i <= selection->rollup_count; i++) {
        scan_gap(&scan, selection_gap(selection, i));
        if (i < selection->rollup_count)
            scan_rollup(&scan, &selection->rollups[i]);
    }
    reader_deinit(&scan.reader);
    g_hash_table_unref(scan.label_sets);
    arena_clear(&scan.labels_arena);
    return db_check(scan.db, error);
}

bool snapshot_scan(struct snapshot *snapshot, const struct selection *selection, struct scan_parts parts,
                   profile_visitor *visit, void *context, GError **error)
{
    return run_scan((struct scan){&snapshot->db, selection, parts, visit, .context = context}, error);
}

bool snapshot_scan_stacks(struct snapshot *snapshot, const struct selection *selection, stacks_visitor *visit,
                          void *context, GError **error)
{
    return run_scan((struct scan){&snapshot->db, selection, .visit_stacks = visit, .context = context},
                    error);
}
