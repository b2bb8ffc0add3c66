/* The rows of a rollup that is being written: its blobs, then their manifest, and last the row that lists it.
 */
#include "store/clickhouse/backend.h"

static struct owner owner_of(struct draft *draft)
{
    draft->id = draft->id ? draft->id : random_id();
    return (struct owner){draft->stale.service_id, draft->stale.span.from_ms, draft->id};
}

static GString *take_rows(struct draft *draft, struct arena *arena)
{
    GString *rows = arena_string(arena);
    for (size_t i = 0; i < draft->blobs->len; i++)
        manifest_add(draft->written, rows, owner_of(draft),
                     g_array_index(draft->blobs, struct pending_blob, i));
    return rows;
}

bool cluster_write_draft(struct database *database, struct draft *draft, GError **error)
{
    SCOPED_ARENA(arena);
    struct link *link = cluster_take_link((struct cluster *)database);
    link_insert(link, "blobs", take_rows(draft, &arena));
    return cluster_return_link((struct cluster *)database, link, error);
}

static void put_rollup(GString *rows, struct draft *draft, const char *hidden)
{
    const struct stale *stale = &draft->stale;
    /* With neither a token nor a series, a merge would take the row for empty. */
    ROW_PUT(rows, stale->level, stale->service_id, stale->span.from_ms, owner_of(draft).origin, 0, 1,
            stale->stamp, hidden != NULL, time_now_ms(), draft_cost_ms(draft));
    row_put_text(rows, hidden ? hidden : "");
    uint32_t count = hidden && draft->builds ? intern_count(draft->builds) : 0;
    blob_put_varint(rows, count);
    for (uint32_t i = 0; i < count; i++)
        ROW_PUT(rows, catalog_key(intern_get(draft->builds, i).bytes));
}

/* An upload has marked every level, so there is no next one to mark. */
bool cluster_publish(struct database *database, struct draft *draft, const char *hidden,
                     const struct stale *next, GError **error)
{
    (void)next;
    SCOPED_ARENA(arena);
    struct cluster *cluster = (struct cluster *)database;
    struct link *link = cluster_take_link(cluster);
    GString *rows = take_rows(draft, &arena);
    blob_put_row(rows, owner_of(draft),
                 (struct pending_blob){.content = CONTENT_MANIFEST,
                                       .data = cursor_over(draft->written->str, draft->written->len)});
    if (hidden)
        link_insert(link, "blobs", rows);
    put_rollup(g_string_truncate(rows, 0), draft, hidden);
    link_insert(link, "rollups", rows);

    /* A debug file that came meanwhile found no rollup to mark. */
    if (hidden && draft->builds && debug_files_stamp(link) != cluster->debug_stamp) {
        struct marks *marks = marks_create(&arena);
        marks_add(marks, draft->stale.service_id, draft->stale.level, draft->stale.span, 0);
        marks_insert(marks, link);
    }
    if (!link->error)
        survey_advance(cluster->survey);
    return cluster_return_link(cluster, link, error);
}
