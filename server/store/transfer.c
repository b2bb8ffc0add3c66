#include "store/transfer.h"

#include <string.h>

#include "base/intern.h"
#include "symbols/block.h"

/* The size of a slice, which is checked in memory. A minute is never divided. */
#define SERIES_AT_ONCE 20000

struct copier {
    struct snapshot *source;
    struct store *to;
    struct transfer_totals *totals;
    GAsyncQueue *done; /* struct pending_append. */
    size_t pending_count;
    struct intern_table *too_old; /* The ids of this slice's uploads that `to` refused as too old. */
    GError *error;
};

struct pending_append {
    struct append append;
    GAsyncQueue *done;
    uint8_t id[PROFILE_ID_BYTES];
};

/* Some consecutive minutes of one service. */
struct slice {
    struct copier *copier;
    const struct service *service;
    struct span span;
    struct intern_table *ids; /* Of the source's uploads. */
};

static bool scan(struct snapshot *snapshot, const struct slice *slice, const struct service *service,
                 struct scan_parts parts, profile_visitor *visit, void *context, GError **error)
{
    struct selection selection = {service, slice->span.from_ms, slice->span.until_ms, .matchers = NULL};
    return snapshot_scan(snapshot, &selection, parts, visit, context, error);
}

static void note_id(void *ids, const struct profile *profile)
{
    intern(ids, profile->id, sizeof profile->id);
}

static bool has_id(const struct intern_table *ids, const struct profile *profile)
{
    return intern_find(ids, profile->id, sizeof profile->id, &(uint32_t){0});
}

static void on_done(struct append *append)
{
    g_async_queue_push(((struct pending_append *)append)->done, append);
}

/* Collects the appends that are done, and waits until no more than `most` are pending. */
static void collect(struct copier *copier, size_t most)
{
    for (struct append *append;
         (append = copier->pending_count > most ? g_async_queue_pop(copier->done)
                                                : g_async_queue_try_pop(copier->done));) {
        copier->pending_count--;
        copier->totals->copied += !append->error && !append->duplicate;
        if (append->error && append->error->code == FAILURE_TOO_OLD)
            intern(copier->too_old, ((struct pending_append *)append)->id, PROFILE_ID_BYTES);
        else if (append->error && !copier->error)
            copier->error = g_steal_pointer(&append->error);
        g_clear_error(&append->error);
        g_free(append);
    }
}

static void copy_upload(void *context, const struct profile *profile)
{
    SCOPED_ARENA(arena);
    const struct slice *slice = context;
    struct copier *copier = slice->copier;
    for (size_t i = 0; i < profile->series_count; i++)
        if (copier->error || !snapshot_read_metrics(copier->source, &arena, slice->service, profile->stacks,
                                                    &profile->series[i], &copier->error))
            return;
    struct pending_append *pending = g_new(struct pending_append, 1);
    *pending = (struct pending_append){{.done = on_done}, .done = copier->done};
    memcpy(pending->id, profile->id, sizeof pending->id);
    copier->pending_count++;
    store_append(copier->to, profile, &pending->append);
    collect(copier, SIZE_MAX);
}

/* Sums over the uploads that the source has. The other store may have more of its own. */
struct sums {
    const struct slice *slice;
    uint64_t uploads, series;
    amount process_ns, total;
};

static void add_to_sums(void *context, const struct profile *profile)
{
    struct sums *sums = context;
    if (!has_id(sums->slice->ids, profile) || has_id(sums->slice->copier->too_old, profile))
        return;
    sums->uploads++;
    sums->series += profile->series_count;
    sums->process_ns += profile->duration_ns;
    for (size_t i = 0; i < profile->series_count; i++)
        sums->total += profile->series[i].metric_count > 0 ? profile->series[i].metrics->total : 0;
}

/* With NULL for the metric, it compares only the uploads' numbers and spans. */
static bool check_sums(const struct slice *slice, struct snapshot *copy, const struct service *copied,
                       const struct metric_info *metric, GError **error)
{
    SCOPED_ARENA(arena);
    const struct metric_info *theirs = metric ? service_metric(copied, metric->name) : NULL;
    struct metric_info ours = metric ? *metric : (struct metric_info){0};
    ours.decimals = theirs ? MAX(theirs->decimals, ours.decimals) : ours.decimals;
    struct sums here = {.slice = slice}, there = {.slice = slice};
    return scan(slice->copier->source, slice, slice->service,
                (struct scan_parts){.metrics = {metric ? &ours : NULL}}, add_to_sums, &here, error) &&
           scan(copy, slice, copied, (struct scan_parts){.metrics = {theirs}}, add_to_sums, &there, error) &&
           ((here.uploads == there.uploads && here.series == there.series &&
             here.process_ns == there.process_ns && here.total == there.total) ||
            FAIL(error, FAILURE_CONFLICT, "the copy of %s from %s to %s differs in its %s",
                 slice->service->name, time_format(&arena, slice->span.from_ms),
                 time_format(&arena, slice->span.until_ms), metric ? metric->name : "uploads"));
}

/* The snapshot lasts as long as the arena. The service has no id and no metrics if the store lacks it. */
static bool open_copy(const struct slice *slice, struct arena *arena, struct snapshot **snapshot,
                      struct service *service, GError **error)
{
    GArray *services;
    if (!snapshot_open(slice->copier->to, snapshot, error))
        return false;
    arena_own(arena, *snapshot, (GDestroyNotify)snapshot_close);
    if (!snapshot_list_services(*snapshot, arena, slice->service->name, &services, error))
        return false;
    *service = services->len > 0 ? g_array_index(services, struct service, 0)
                                 : (struct service){.name = slice->service->name};
    return true;
}

static bool check(const struct slice *slice, GError **error)
{
    SCOPED_ARENA(arena);
    struct snapshot *copy;
    struct service copied;
    const struct service *service = slice->service;
    bool same = open_copy(slice, &arena, &copy, &copied, error);
    for (size_t i = 0; same && i <= service->metric_count; i++)
        same = check_sums(slice, copy, &copied, i > 0 ? &service->metrics[i - 1] : NULL, error);
    return same;
}

static bool send_all(struct slice *slice, GError **error)
{
    struct copier *copier = slice->copier;
    bool scanned = scan(copier->source, slice, slice->service,
                        (struct scan_parts){.latencies = true, .values = true, .stacks = true}, copy_upload,
                        slice, error);
    collect(copier, 0);
    return scanned && error_check(copier->error, error);
}

/* A slice that is there already is skipped, and left in *skipped. An interrupted run may have stored the last
 * such slice without marking its rollups stale. So that one is sent again, which adds only the marks. */
static bool copy_slice(struct slice slice, bool is_last, struct span *skipped, GError **error)
{
    SCOPED_ARENA(arena);
    struct copier *copier = slice.copier;
    slice.ids = intern_table_create(&arena);
    copier->too_old = intern_table_create(&arena);
    if (!scan(copier->source, &slice, slice.service, (struct scan_parts){0}, note_id, slice.ids, error))
        return false;
    if (!is_last && check(&slice, NULL)) {
        *skipped = slice.span;
        copier->totals->checked += intern_count(slice.ids);
        return true;
    }
    if (!send_all(&(struct slice){copier, slice.service, .span = *skipped}, error))
        return false;
    *skipped = (struct span){0};
    copier->too_old = intern_table_create(&arena);
    /* A server's --retention may drop some between the sending and the check. They are then refused. */
    if (!send_all(&slice, error) ||
        (!check(&slice, NULL) && !(send_all(&slice, error) && check(&slice, error))))
        return false;
    copier->totals->too_old += intern_count(copier->too_old);
    copier->totals->checked += intern_count(slice.ids) - intern_count(copier->too_old);
    return true;
}

struct minute {
    int64_t from_ms;
    uint64_t uploads, series;
};

static int compare_minutes(const void *left, const void *right, void *unused)
{
    (void)unused;
    return amount_descending(((const struct minute *)right)->from_ms, ((const struct minute *)left)->from_ms);
}

static void count_upload(void *minutes, const struct profile *profile)
{
    struct minute sought = {.from_ms = span_around(profile->start_ms, MINUTE_MS).from_ms};
    struct minute *minute = g_tree_lookup(minutes, &sought);
    if (!minute) {
        minute = g_memdup2(&sought, sizeof sought);
        g_tree_insert(minutes, minute, minute);
    }
    minute->uploads++;
    minute->series += profile->series_count;
}

static bool copy_span(struct copier *copier, struct service_span wanted, transfer_watcher *watch,
                      void *context, GError **error)
{
    SCOPED_ARENA(arena);
    GArray *found;
    if (!snapshot_list_services(copier->source, &arena, wanted.service, &found, error))
        return false;
    if (found->len == 0)
        return true;
    const struct service *service = &g_array_index(found, struct service, 0);
    g_autoptr(GTree) minutes = g_tree_new_full(compare_minutes, NULL, g_free, NULL);
    struct slice slice = {copier, service, .span = wanted.span};
    if (!scan(copier->source, &slice, service, (struct scan_parts){0}, count_upload, minutes, error))
        return false;
    struct transfer_counts counts = {0};
    for (GTreeNode *node = g_tree_node_first(minutes); node; node = g_tree_node_next(node))
        counts.all += ((const struct minute *)g_tree_node_key(node))->uploads;

    struct span skipped = {0};
    for (GTreeNode *node = g_tree_node_first(minutes); node; slice.span.from_ms = slice.span.until_ms) {
        for (uint64_t series = 0; node && series < SERIES_AT_ONCE; node = g_tree_node_next(node)) {
            const struct minute *minute = g_tree_node_key(node);
            series += minute->series;
            counts.done += minute->uploads;
            slice.span.until_ms = minute->from_ms + MINUTE_MS;
        }
        if (!copy_slice(slice, !node, &skipped, error))
            return false;
        if (watch)
            watch(context, service->name, counts);
    }
    return true;
}

static bool copy_debug_file(struct copier *copier, const char *build_id, GError **error)
{
    SCOPED_ARENA(arena);
    GArray *found, *addresses, *blocks = arena_array(&arena, sizeof(struct block));
    if (!snapshot_list_debug_files(copier->source, &arena, build_id, &found, error))
        return false;
    if (found->len == 0)
        return true;
    struct debug_file file = g_array_index(found, struct debug_file, 0);
    if (!snapshot_list_debug_blocks(copier->source, &arena, &file, &addresses, error))
        return false;
    for (size_t i = 0; i < addresses->len; i++) {
        struct block block = {.address = g_array_index(addresses, uint64_t, i)};
        if (!snapshot_read_debug_block(copier->source, &arena, &file, i, &block.data, error))
            return false;
        g_array_append_val(blocks, block);
    }
    copier->totals->debug_files++;
    return store_put_debug_file(copier->to, &arena, &file, blocks, &(bool){0}, error);
}

bool transfer_scope_all(struct store *store, struct arena *arena, struct transfer_scope *out, GError **error)
{
    *out = (struct transfer_scope){arena_array(arena, sizeof(struct service_span)),
                                   arena_array(arena, sizeof(const char *))};
    struct snapshot *snapshot;
    GArray *files, *services;
    if (!snapshot_open(store, &snapshot, error))
        return false;
    bool listed = snapshot_list_debug_files(snapshot, arena, NULL, &files, error) &&
                  snapshot_list_services(snapshot, arena, NULL, &services, error);
    snapshot_close(snapshot);
    for (size_t i = 0; listed && i < files->len; i++)
        g_array_append_val(out->build_ids, g_array_index(files, struct debug_file, i).build_id);
    for (size_t i = 0; listed && i < services->len; i++) {
        struct service_span all = {g_array_index(services, struct service, i).name, {0, TIME_MAX_MS}};
        g_array_append_val(out->spans, all);
    }
    return listed;
}

bool transfer(struct store *from, struct store *to, struct transfer_scope scope, transfer_watcher *watch,
              void *context, struct transfer_totals *out, GError **error)
{
    SCOPED_ARENA(arena);
    g_autoptr(GAsyncQueue) done = g_async_queue_new();
    struct copier copier = {.to = to, .totals = out, .done = done};
    *out = (struct transfer_totals){0};
    if (!snapshot_open(from, &copier.source, error))
        return false;
    arena_own(&arena, copier.source, (GDestroyNotify)snapshot_close);

    /* Debug files go first, so that a server does not have to make rollups again for them. */
    bool copied = true;
    for (size_t i = 0; copied && i < scope.build_ids->len; i++)
        copied = copy_debug_file(&copier, g_array_index(scope.build_ids, const char *, i), error);
    for (size_t i = 0; copied && i < scope.spans->len; i++)
        copied =
            copy_span(&copier, g_array_index(scope.spans, struct service_span, i), watch, context, error);
    g_clear_error(&copier.error);
    return copied;
}
