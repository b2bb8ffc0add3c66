/* Writing a rollup. */
#include "profile/limits.h"
#include "store/snapshot.h"
#include "store/stale.h"
#include "store/vector.h"

/* Of one transaction, which holds up the uploads. */
#define BATCH_BYTES MIB
/* Of a rollup that is not made: from this on it gets a row, so that it is not tried again too soon. */
#define NOTABLE_COST_MS 100

struct pending_blob {
    int64_t dictionary_id, position, content;
    struct cursor summary, data;
};

struct draft {
    struct arena *arena;
    struct store *store;
    struct stale stale;
    int64_t began_us;
    int64_t id; /* 0 until it has a row. */
    struct renumbering numbers;
    const struct intern_table *builds;

    GString *summary, *data; /* Of the blob that is being encoded. */
    struct arena batch;
    GArray *blobs; /* struct pending_blob, whose bytes are in `batch`. */
};

struct draft *draft_create(struct arena *arena, struct store *store, const struct stale *stale)
{
    struct draft *draft = ARENA_NEW(arena, struct draft, 1);
    *draft = (struct draft){.arena = arena,
                            .store = store,
                            .stale = *stale,
                            .began_us = g_get_monotonic_time(),
                            .summary = arena_string(arena),
                            .data = arena_string(arena),
                            .blobs = arena_array(arena, sizeof(struct pending_blob))};
    arena_own(arena, &draft->batch, (GDestroyNotify)arena_clear);
    return draft;
}

/* Empties the two buffers into the batch. */
static void take_blob(struct draft *draft, int64_t dictionary_id, uint32_t position, int64_t content)
{
    struct pending_blob blob = {dictionary_id, position, content, blob_take(&draft->batch, draft->summary),
                                vector_compress(&draft->batch, draft->data, content)};
    g_array_append_val(draft->blobs, blob);
}

void draft_set_stacks(struct draft *draft, const struct stacks *stacks, const struct intern_table *builds)
{
    struct dictionary *dictionary = dictionary_create();
    draft->numbers = dictionary_add(dictionary, stacks, draft->arena);
    draft->builds = builds;
    dictionary_write_chunk(dictionary, &(struct dictionary_mark){0}, draft->data);
    dictionary_destroy(dictionary);
    take_blob(draft, 0, 0, CONTENT_STACKS);
}

static struct db *begin(struct draft *draft, bool adds)
{
    struct db *db = store_begin(draft->store, adds);
    if (!stale_is_unchanged(db, &draft->stale))
        db_fail(db, g_error_new(FAILURE_DOMAIN, FAILURE_CONFLICT, "its uploads have changed"));
    return db;
}

static int64_t insert_row(const struct draft *draft, struct db *db)
{
    /* Any other draft was left by a crash, or given up. */
    db_run(db, "UPDATE rollups SET state = " ROLLUP_DROPPED " WHERE state = " ROLLUP_DRAFT, NULL);
    const struct stale *stale = &draft->stale;
    return db_insert(db,
                     "INSERT INTO rollups (service_id, level, from_ms, until_ms, state)"
                     " VALUES (?, ?, ?, ?, " ROLLUP_DRAFT ")",
                     DB_VALUES(DB_INT(stale->service_id), DB_INT(stale->level), DB_INT(stale->span.from_ms),
                               DB_INT(stale->span.until_ms)));
}

static int64_t cost_ms(const struct draft *draft)
{
    return (g_get_monotonic_time() - draft->began_us) / 1000;
}

static void write_batch(struct draft *draft, struct db *db)
{
    if (!draft->id)
        draft->id = insert_row(draft, db);
    for (size_t i = 0; i < draft->blobs->len; i++) {
        const struct pending_blob *blob = &g_array_index(draft->blobs, struct pending_blob, i);
        db_run(db,
               "INSERT INTO rollup_blobs (rollup_id, dictionary_id, position, content, summary, data)"
               " VALUES (?, ?, ?, ?, ?, ?)",
               DB_VALUES(DB_INT(draft->id), DB_INT(blob->dictionary_id), DB_INT(blob->position),
                         DB_INT(blob->content), db_bytes(blob->summary), db_bytes(blob->data)));
    }
    g_array_set_size(draft->blobs, 0);
    arena_clear(&draft->batch);
}

bool draft_add(struct draft *draft, int64_t stacks_id, uint32_t position, const struct metric_info *metric,
               const struct series *series, GError **error)
{
    if (series->metric_count > 0) {
        metric_encode(series->metrics, draft->numbers, draft->summary, draft->data);
        take_blob(draft, stacks_id, position, metric->id);
    }
    if (series->latencies.count > 0) {
        latencies_encode(&series->latencies, draft->numbers, draft->data);
        take_blob(draft, stacks_id, position, CONTENT_LATENCIES);
    }
    if (series->value_count > 0) {
        values_encode(series, draft->numbers, draft->data);
        take_blob(draft, stacks_id, position, CONTENT_VALUES);
    }
    if (draft->batch.size_bytes < BATCH_BYTES)
        return true;
    write_batch(draft, begin(draft, true));
    return store_commit(draft->store, error);
}

static void make_whole(struct draft *draft, struct db *db, struct labels hidden)
{
    write_batch(draft, db);
    for (uint32_t i = 0; draft->builds && i < intern_count(draft->builds); i++)
        db_run(db, "INSERT INTO rollup_builds (rollup_id, build_id) VALUES (?, ?)",
               DB_VALUES(DB_INT(draft->id), DB_TEXT(intern_get(draft->builds, i).bytes)));
    labels_serialize(hidden, draft->data);
    db_run(db, "UPDATE rollups SET state = " ROLLUP_WHOLE ", hidden = ?, cost_ms = ? WHERE id = ?",
           DB_VALUES(DB_TEXT(draft->data->str), DB_INT(cost_ms(draft)), DB_INT(draft->id)));
}

bool draft_publish(struct draft *draft, const struct roster *roster, const struct stale *next, GError **error)
{
    const struct stale *stale = &draft->stale;
    if (roster) {
        roster_encode_series(roster, draft->data);
        take_blob(draft, 0, 0, CONTENT_SERIES);
        roster_encode_cohorts(roster, draft->data);
        take_blob(draft, 0, 0, CONTENT_COHORTS);
    }
    struct db *db = begin(draft, roster != NULL);
    db_run(db,
           "UPDATE rollups SET state = " ROLLUP_DROPPED " WHERE " ROLLUP_IS_SETTLED
           " AND service_id = ? AND level = ? AND from_ms = ?",
           DB_VALUES(DB_INT(stale->service_id), DB_INT(stale->level), DB_INT(stale->span.from_ms)));
    if (roster)
        make_whole(draft, db, roster->hidden);
    else if (cost_ms(draft) >= NOTABLE_COST_MS)
        db_run(db, "UPDATE rollups SET state = " ROLLUP_ABSENT ", cost_ms = ? WHERE id = ?",
               DB_VALUES(DB_INT(cost_ms(draft)), DB_INT(insert_row(draft, db))));
    db_run(db, "UPDATE rollups SET state = " ROLLUP_DROPPED " WHERE state = " ROLLUP_DRAFT, NULL);
    stale_pass_on(db, stale, next);
    return store_commit(draft->store, error);
}
