/* The rows of `uploads` that a visit has read. It reads no time twice, so all its scans see the same ones. */
#include <string.h>

#include "store/clickhouse/backend.h"

/* An upload of one series takes about this much of a visit's memory, and less as a row. */
#define UPLOAD_BYTES 400
#define SPANS_IN_A_QUERY 200

struct fetched {
    struct stored_upload upload;
    struct manifest manifest;
};

struct history {
    int64_t service_id;
    GArray *covered;    /* struct span, in order and apart. */
    GPtrArray *uploads; /* struct fetched, in order of start. */
    struct intern_table *ids;
};

static struct history *history_of(struct visit *visit, int64_t service_id)
{
    struct history *history = g_hash_table_lookup(visit->histories, &service_id);
    if (!history) {
        struct arena *arena = &visit->arena;
        history = ARENA_NEW(arena, struct history, 1);
        *history = (struct history){service_id, arena_array(arena, sizeof(struct span)),
                                    arena_own(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref),
                                    intern_table_create(arena)};
        g_hash_table_add(visit->histories, history);
    }
    return history;
}

/* Covers the span, and appends to `lacking` the parts of it that were not. */
static void cover(struct history *history, struct span span, GArray *lacking)
{
    for (guint i = 0; span.from_ms < span.until_ms; i++) {
        struct span next = i < history->covered->len ? g_array_index(history->covered, struct span, i)
                                                     : (struct span){TIME_MAX_MS, TIME_MAX_MS};
        if (span.from_ms < next.from_ms) {
            next = (struct span){span.from_ms, MIN(span.until_ms, next.from_ms)};
            g_array_insert_val(history->covered, i, next);
            g_array_append_val(lacking, next);
        }
        span.from_ms = MAX(span.from_ms, next.until_ms);
    }
}

static void read_row(struct visit *visit, struct history *history, struct cursor *rows)
{
    struct arena *arena = &visit->arena;
    int64_t row[4];
    row_ints(rows, row, G_N_ELEMENTS(row));
    struct cursor id = cursor_over(rows->at, MIN(cursor_size(*rows), PROFILE_ID_BYTES));
    rows->at = id.end;
    struct cursor health = cursor_bytes(rows);
    size_t series_count = cursor_count(rows);
    int64_t *label_sets = ARENA_NEW(arena, int64_t, series_count);
    for (size_t i = 0; i < series_count; i++) {
        struct cursor labels = cursor_bytes(rows);
        label_sets[i] = intern(visit->label_sets, labels.at, cursor_size(labels));
    }
    struct cursor manifest = cursor_bytes(rows);
    if (intern(history->ids, id.at, cursor_size(id)) != history->uploads->len)
        return;

    struct fetched *fetched = ARENA_NEW(arena, struct fetched, 1);
    id = cursor_over(intern_get(history->ids, history->uploads->len).bytes, cursor_size(id));
    *fetched = (struct fetched){
        {row[0], row[1], row[2], row[3], id, blob_copy(arena, health), series_count, label_sets},
        {row[0], .owner = {history->service_id, row[2], row[0]}}};
    rows->damaged |= !manifest_decode(manifest, arena, &fetched->manifest);
    g_ptr_array_add(history->uploads, fetched);
    g_hash_table_add(visit->manifests, &fetched->manifest);
}

static void read_spans(struct visit *visit, struct history *history, const struct span *spans, size_t count)
{
    g_autoptr(GString) times = g_string_new("");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(times, "%stime_ms >= " SQL_INT " AND time_ms < " SQL_INT, i ? " OR " : "",
                               spans[i].from_ms, spans[i].until_ms);
    size_t most_bytes = visit->cluster->visit_bytes, most_rows = most_bytes / UPLOAD_BYTES + 1;
    struct cursor rows = link_select(visit->link,
                                     "SELECT origin, dictionary, time_ms, duration_ns, id_low, id_high, "
                                     "health, labels, manifest FROM uploads"
                                     " WHERE service = " SQL_INT " AND (%s) LIMIT %zu",
                                     history->service_id, times->str, most_rows);
    for (size_t read = 1; link_next(visit->link, &rows); read++) {
        read_row(visit, history, &rows);
        if (read == most_rows || visit->arena.size_bytes > most_bytes)
            link_fail(visit->link, FAILURE_TOO_COSTLY,
                      "the uploads that no rollup stands for take more memory than --query-memory; choose a "
                      "shorter range");
    }
}

static const struct stored_upload *upload_at(const struct history *history, size_t index)
{
    return history->uploads->pdata[index];
}

static int compare_uploads(const void *left, const void *right)
{
    const struct stored_upload *a = *(struct stored_upload *const *)left,
                               *b = *(struct stored_upload *const *)right;
    int order = amount_descending(b->start_ms, a->start_ms);
    return order ? order : amount_descending(b->origin, a->origin);
}

void uploads_prepare(struct visit *visit, const struct selection *selection)
{
    struct history *history = history_of(visit, selection->service->id);
    g_autoptr(GArray) lacking = g_array_new(false, false, sizeof(struct span));
    for (size_t i = 0; i <= selection->rollup_count; i++) {
        struct span starts = selection_starts(selection, i);
        cover(history, (struct span){MAX(starts.from_ms, visit->horizon_ms), starts.until_ms}, lacking);
    }
    size_t before = history->uploads->len;
    for (size_t i = 0; i < lacking->len; i += SPANS_IN_A_QUERY)
        read_spans(visit, history, &g_array_index(lacking, struct span, i),
                   MIN(SPANS_IN_A_QUERY, lacking->len - i));
    if (history->uploads->len > before) {
        g_ptr_array_sort(history->uploads, compare_uploads);
        cache_forget_chunks(visit->cache);
    }
}

static size_t first_from(const struct history *history, int64_t from_ms)
{
    size_t low = 0, high = history->uploads->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (upload_at(history, middle)->start_ms < from_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void cluster_list_dictionaries(struct snapshot *snapshot, int64_t service_id, struct span starts, GArray *out)
{
    const struct history *history = history_of(visit_of(snapshot), service_id);
    g_autoptr(GHashTable) listed = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = first_from(history, starts.from_ms), end = first_from(history, starts.until_ms); i < end;
         i++)
        if (g_hash_table_add(listed, (void *)&upload_at(history, i)->dictionary_id))
            g_array_append_val(out, upload_at(history, i)->dictionary_id);
}

void cluster_read_uploads(struct snapshot *snapshot, int64_t dictionary_id, struct span starts,
                          upload_reader *read, void *context)
{
    const struct history *history = history_of(visit_of(snapshot), visit_of(snapshot)->service_id);
    int64_t from_ms = dictionary_from_ms(dictionary_id);
    size_t end = first_from(history, MIN(starts.until_ms, from_ms + STRETCH_MS));
    for (size_t i = first_from(history, MAX(starts.from_ms, from_ms)); i < end && !*snapshot->error; i++)
        if (upload_at(history, i)->dictionary_id == dictionary_id)
            read(context, upload_at(history, i));
}

const char *cluster_find_labels(struct snapshot *snapshot, int64_t id)
{
    return intern_get(visit_of(snapshot)->label_sets, (uint32_t)id).bytes;
}
