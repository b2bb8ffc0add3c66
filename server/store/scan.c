/* The profiles that are read through a snapshot: rollups, and the uploads in the gaps between them. */
#include <string.h>

#include "base/limits.h"
#include "base/query_budget.h"
#include "base/sort.h"
#include "store/reader.h"
#include "store/rollup_index.h"

/* Past this, the label sets that have been read are forgotten. */
#define MAX_LABELS_BYTES (8 * MIB)

/* A scan holds one dictionary, and one upload or series of a rollup, in memory at a time. */
struct scan {
    struct snapshot *snapshot;
    const struct selection *selection;
    struct scan_parts parts;
    /* Exactly one of these two is set. */
    profile_visitor *visit;
    stacks_visitor *visit_stacks;
    void *context;

    struct arena labels_arena, visit_arena;
    GHashTable *label_sets; /* struct label_set, by id. */
    struct reader reader;
    struct span gap; /* The one that is being read. */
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

/* Once there is an error, nothing more is found. */
static void check_budget(struct scan *scan)
{
    if (!*scan->snapshot->error)
        query_budget_check(0, scan->snapshot->error);
}

static void visit_profile(struct scan *scan, const struct profile *profile)
{
    if (profile->series_count > 0 && !*scan->snapshot->error)
        scan->visit(scan->context, profile);
    arena_clear(&scan->visit_arena);
    if (scan->labels_arena.size_bytes > MAX_LABELS_BYTES) {
        g_hash_table_remove_all(scan->label_sets);
        arena_clear(&scan->labels_arena);
    }
    check_budget(scan);
}

static void visit_stacks(struct scan *scan, int64_t id)
{
    if (scan->reader.dictionary.stacks.id == id)
        return;
    const struct stacks *stacks = reader_stacks(&scan->reader, id);
    if (!*scan->snapshot->error)
        scan->visit_stacks(scan->context, stacks);
    check_budget(scan);
}

static bool is_selected(struct scan *scan, struct labels labels)
{
    const struct matchers *matchers = scan->selection->matchers;
    bool matches = true;
    check_budget(scan);
    return !*scan->snapshot->error &&
           (!matchers || matchers_test(matchers, labels, &matches, scan->snapshot->error)) && matches;
}

/* NULL unless the set is selected. Each is mostly read and matched once in a scan. */
static const struct labels *selected_labels(struct scan *scan, int64_t id)
{
    struct label_set *set = g_hash_table_lookup(scan->label_sets, &id);
    if (!set) {
        set = ARENA_NEW(&scan->labels_arena, struct label_set, 1);
        set->id = id;
        g_hash_table_add(scan->label_sets, set);
        const char *text = scan->snapshot->backend->find_labels(scan->snapshot, id);
        if (!text) {
            snapshot_damaged(scan->snapshot, "a label set");
            return NULL;
        }
        set->labels = labels_deserialize(&scan->labels_arena, text);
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

/* Stops once it has found the metric that was asked for. The first series usually has them all. */
static void list_metrics(struct scan *scan, const struct stored_upload *upload, struct profile *profile)
{
    GArray *ids = arena_array(&scan->visit_arena, sizeof(int64_t));
    for (struct series_key key = {upload->origin, upload->dictionary_id, 0};
         key.position < upload->series_count && !profile_has_metric(profile, scan->parts.recorded->id);
         key.position++) {
        scan->snapshot->backend->list_contents(scan->snapshot, key, ids);
        g_array_sort(ids, compare_int64);
        int64_t *all = (int64_t *)ids->data;
        size_t count = 0;
        for (size_t i = 0; i < ids->len; i++)
            if (all[i] > (count > 0 ? all[count - 1] : 0)) /* Other contents are negative. */
                all[count++] = all[i];
        profile->metric_ids = (struct metric_ids){g_array_set_size(ids, count)->len, all};
    }
}

static void scan_upload(void *context, const struct stored_upload *upload)
{
    struct scan *scan = context;
    struct profile profile = {.service = scan->selection->service->name,
                              .start_ms = upload->start_ms,
                              .duration_ns = upload->duration_ns,
                              .series = ARENA_NEW(&scan->visit_arena, struct series, upload->series_count),
                              .process = upload->series_count > 0 ? upload->label_sets[0] : 0,
                              .within = scan->gap};
    memcpy(profile.id, upload->id.at, MIN(cursor_size(upload->id), sizeof profile.id));
    if (!health_decode(upload->health, profile.health))
        snapshot_damaged(scan->snapshot, "an upload");
    for (uint32_t position = 0; position < upload->series_count; position++) {
        const struct labels *labels = selected_labels(scan, upload->label_sets[position]);
        if (!labels)
            continue;
        struct series *series = &profile.series[profile.series_count++];
        *series = (struct series){*labels, .key = {upload->origin, upload->dictionary_id, position}};
        read_series(scan, &profile, series);
    }
    if (scan->parts.recorded && profile.series_count > 0)
        list_metrics(scan, upload, &profile);
    visit_profile(scan, &profile);
}

struct span selection_starts(const struct selection *selection, size_t rollup)
{
    struct span gap = selection_gap(selection, rollup);
    return gap.from_ms < gap.until_ms
               ? (struct span){MAX(gap.from_ms, 0) - selection->lookback_ms, gap.until_ms}
               : (struct span){0};
}

static void scan_gap(struct scan *scan, size_t before_rollup)
{
    const struct backend *backend = scan->snapshot->backend;
    struct span starts = selection_starts(scan->selection, before_rollup);
    if (starts.from_ms >= starts.until_ms)
        return;
    scan->gap = selection_gap(scan->selection, before_rollup);
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
    backend->list_dictionaries(scan->snapshot, scan->selection->service->id, starts, ids);
    for (size_t i = 0; i < ids->len; i++)
        if (scan->visit_stacks)
            visit_stacks(scan, g_array_index(ids, int64_t, i));
        else
            backend->read_uploads(scan->snapshot, g_array_index(ids, int64_t, i), starts, scan_upload, scan);
}

/* A rollup that is being scanned. */
struct open_rollup {
    const struct rollup *rollup;
    struct rollup_index index;
    bool *selected; /* By position. */
};

static const struct rolled_series *series_at(const struct open_rollup *open, uint32_t position)
{
    return &g_array_index(open->index.series, struct rolled_series, position);
}

static int64_t stacks_id_at(const struct open_rollup *open, size_t index)
{
    int64_t id = g_array_index(open->index.stacks_ids, int64_t, index);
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

static void scan_upload_groups(struct scan *scan, struct arena *arena, struct open_rollup *open)
{
    struct cursor blob = reader_rollup_blob(&scan->reader, arena, open->rollup->id, CONTENT_GROUPS);
    if (!rollup_index_decode_groups(blob, arena, &open->index))
        snapshot_damaged(scan->snapshot, "a rollup");
    for (size_t i = 0; i < open->index.groups->len && !*scan->snapshot->error; i++) {
        const struct upload_group *group = &g_array_index(open->index.groups, struct upload_group, i);
        struct profile profile = rolled_profile(scan, open, &group->extent, group->count);
        profile.metric_ids = group->metric_ids;
        for (size_t k = 0; k < group->count; k++)
            if (open->selected[group->positions[k]])
                profile.series[profile.series_count++].labels = series_at(open, group->positions[k])->labels;
        visit_profile(scan, &profile);
    }
}

static void scan_rolled_series(struct scan *scan, const struct open_rollup *open, int64_t stacks_id)
{
    for (uint32_t position = 0; position < open->index.series->len; position++) {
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
    for (size_t i = 0; i < G_N_ELEMENTS(parts.metrics); i++)
        if (parts.metrics[i])
            return true;
    return parts.latencies || parts.values || parts.keys;
}

static struct open_rollup open_rollup(struct scan *scan, struct arena *arena, const struct rollup *rollup)
{
    struct open_rollup open = {.rollup = rollup};
    if (!rollup_index_decode_series(reader_rollup_blob(&scan->reader, arena, rollup->id, CONTENT_SERIES),
                                    arena, &open.index))
        snapshot_damaged(scan->snapshot, "a rollup");
    open.selected = ARENA_NEW(arena, bool, open.index.series->len);
    for (uint32_t position = 0; scan->visit && position < open.index.series->len; position++)
        open.selected[position] = is_selected(scan, series_at(&open, position)->labels);
    return open;
}

/* The vectors of a rollup that refer to one dictionary. */
struct piece {
    int64_t stacks_id;
    const struct open_rollup *open;
};

/* The rollups of one hour share its dictionaries. Reading them in order of dictionary loads each once. */
static void scan_rollups(struct scan *scan, const struct rollup *rollups, size_t count)
{
    SCOPED_ARENA(arena);
    struct open_rollup *all = ARENA_NEW(&arena, struct open_rollup, count);
    GArray *pieces = arena_array(&arena, sizeof(struct piece));
    for (size_t i = 0; i < count; i++) {
        all[i] = open_rollup(scan, &arena, &rollups[i]);
        if (scan->visit && !is_any_part(scan->parts))
            scan_upload_groups(scan, &arena, &all[i]);
        else
            for (size_t k = 0; k < all[i].index.stacks_ids->len; k++)
                g_array_append_vals(pieces, &(struct piece){stacks_id_at(&all[i], k), &all[i]}, 1);
    }
    g_array_sort(pieces, compare_int64);
    for (size_t i = 0; i < pieces->len; i++) {
        struct piece piece = g_array_index(pieces, struct piece, i);
        if (scan->visit)
            scan_rolled_series(scan, piece.open, piece.stacks_id);
        else
            visit_stacks(scan, piece.stacks_id);
    }
}

static void run_scan(struct scan scan)
{
    const struct selection *selection = scan.selection;
    scan.reader.snapshot = scan.snapshot;
    scan.label_sets = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t first = 0, end = 0; first < selection->rollup_count; first = end) {
        int64_t until_ms = span_around(selection->rollups[first].span.from_ms, DICTIONARY_SPAN_MS).until_ms;
        while (end < selection->rollup_count && selection->rollups[end].span.from_ms < until_ms)
            scan_gap(&scan, end++);
        scan_rollups(&scan, selection->rollups + first, end - first);
    }
    scan_gap(&scan, selection->rollup_count);
    reader_deinit(&scan.reader);
    g_hash_table_unref(scan.label_sets);
    arena_clear(&scan.labels_arena);
}

static void collect_keys(void *keys, const struct profile *profile)
{
    for (size_t i = 0; i < profile->series_count; i++)
        g_array_append_val(keys, profile->series[i].key);
}

/* Tells a remote database what the scan will ask for, which a first scan that reads no vectors finds out. */
static void prepare_scan(struct snapshot *snapshot, const struct selection *selection,
                         struct scan_parts parts)
{
    if (!snapshot->backend->prepare)
        return;
    snapshot->backend->prepare(snapshot, selection);
    if (!parts.rows && !parts.latencies && !parts.values)
        return;
    g_autoptr(GArray) keys = g_array_new(false, false, sizeof(struct series_key));
    run_scan((struct scan){snapshot, selection, {.keys = true}, collect_keys, .context = keys});
    snapshot->backend->prefetch(snapshot, keys, &parts);
}

bool snapshot_scan(struct snapshot *snapshot, const struct selection *selection, struct scan_parts parts,
                   profile_visitor *visit, void *context, GError **error)
{
    prepare_scan(snapshot, selection, parts);
    run_scan((struct scan){snapshot, selection, parts, visit, .context = context});
    return snapshot_check(snapshot, error);
}

bool snapshot_scan_stacks(struct snapshot *snapshot, const struct selection *selection, stacks_visitor *visit,
                          void *context, GError **error)
{
    prepare_scan(snapshot, selection, (struct scan_parts){0});
    run_scan((struct scan){snapshot, selection, .visit_stacks = visit, .context = context});
    return snapshot_check(snapshot, error);
}
