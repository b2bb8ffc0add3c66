/* Reads all of a file, to find what is damaged and what is intact. */
#include <string.h>

#include "store/damage.h"
#include "store/levels.h"
#include "store/sqlite/backend.h"
#include "store/sqlite/maintenance.h"
#include "symbols/block.h"

struct checker {
    struct store *store;
    struct arena *arena;
    struct check *result;
    GError *error; /* Other than damage. It ends the check. */
};

/* A snapshot reads nothing after an error, so each attempt has its own. */
struct attempt {
    struct arena arena;
    struct snapshot *snapshot;
    const struct service *service;
    uint64_t uploads;
    GError *error;
};

/* False if there is nothing to read: a server may have dropped the service since it was listed. */
static bool attempt_begin(struct checker *checker, const char *service, struct attempt *attempt)
{
    *attempt = (struct attempt){0};
    if (checker->error || !snapshot_open(checker->store, &attempt->snapshot, &attempt->error))
        return false;
    arena_own(&attempt->arena, attempt->snapshot, (GDestroyNotify)snapshot_close);
    GArray *found;
    if (service && snapshot_list_services(attempt->snapshot, &attempt->arena, service, &found, NULL))
        attempt->service = found->len > 0 ? &g_array_index(found, struct service, 0) : NULL;
    return !service || attempt->service;
}

/* False if it met damage. */
static bool attempt_end(struct checker *checker, struct attempt *attempt)
{
    if (attempt->snapshot && *attempt->snapshot->error)
        attempt->error = g_error_copy(*attempt->snapshot->error);
    arena_clear(&attempt->arena);
    bool is_damaged = g_error_matches(attempt->error, FAILURE_DOMAIN, FAILURE_DAMAGED);
    checker->result->has_losses |= is_damaged;
    if (attempt->error)
        g_propagate_error(is_damaged ? NULL : &checker->error, attempt->error);
    return !is_damaged;
}

/* Where pages have checksums, it is enough that each is read. */
static void check_pages(struct checker *checker)
{
    struct attempt attempt;
    if (attempt_begin(checker, NULL, &attempt)) {
        struct db *db = sqlite_reader(attempt.snapshot);
        checker->result->has_checksums = db->has_checksums;
        sqlite3_stmt *row =
            db_query(db, db->has_checksums ? "PRAGMA quick_check(100000)" : "PRAGMA integrity_check", NULL);
        while (db_next(db, row)) {
            const char *faults = db_text(row, 0), *last = strrchr(faults, '\n');
            if (strcmp(faults, "ok") != 0 && !damage_is_known())
                damage_note("SQLite says: %s", last ? last + 1 : faults);
        }
    }
    attempt_end(checker, &attempt);
}

static void read_metrics(void *context, const struct profile *profile)
{
    SCOPED_ARENA(arena);
    struct attempt *attempt = context;
    size_t done = 0;
    while (done < profile->series_count &&
           snapshot_read_metrics(attempt->snapshot, &arena, attempt->service, profile->stacks,
                                 &profile->series[done], NULL))
        done++;
    attempt->uploads++;
}

/* Reads the uploads in a span, or the rollup that covers it. */
static bool read_all(struct attempt *attempt, struct span span, const struct rollup *rollup)
{
    struct selection selection = {attempt->service, span.from_ms, span.until_ms,
                                  .rollup_count = rollup != NULL, .rollups = rollup};
    struct scan_parts parts = {.latencies = true, .values = true, .keys = true, .stacks = true};
    return snapshot_scan(attempt->snapshot, &selection, parts, read_metrics, attempt, NULL);
}

static bool are_uploads_intact(struct checker *checker, const char *service, struct span span)
{
    struct attempt attempt;
    if (attempt_begin(checker, service, &attempt) && read_all(&attempt, span, NULL))
        checker->result->uploads += attempt.uploads;
    return attempt_end(checker, &attempt);
}

/* The ends of the hours that have uploads: from the index, or if that is damaged from the table. */
static bool list_hours(struct checker *checker, const char *service, GArray *out)
{
    static const char *const ways[] = {
        "SELECT DISTINCT until_ms FROM dictionaries INDEXED BY dictionaries_by_time WHERE service_id = ? "
        "ORDER BY 1",
        "SELECT DISTINCT until_ms FROM dictionaries NOT INDEXED WHERE service_id = ? ORDER BY 1",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        struct attempt attempt;
        if (attempt_begin(checker, service, &attempt)) {
            struct db *db = sqlite_reader(attempt.snapshot);
            db_collect(db, db_query(db, ways[i], DB_VALUES(DB_INT(attempt.service->id))),
                       g_array_set_size(out, 0));
        }
        if (attempt_end(checker, &attempt))
            return true;
    }
    return false;
}

/* Consecutive spans of one service that are all intact, or all damaged. */
struct run {
    struct service_span of;
    bool is_intact;
};

static void end_run(struct checker *checker, const struct run *run)
{
    SCOPED_ARENA(arena);
    struct span span = run->of.span;
    if (span.from_ms < span.until_ms && run->is_intact)
        g_array_append_val(checker->result->intact.spans, run->of);
    else if (span.from_ms < span.until_ms)
        damage_note("the uploads of %s from %s to %s cannot all be read", run->of.service,
                    time_format(&arena, span.from_ms), time_format(&arena, span.until_ms));
}

static void extend_run(struct checker *checker, struct run *run, struct span span, bool is_intact)
{
    if (is_intact != run->is_intact || run->of.span.from_ms == run->of.span.until_ms) {
        end_run(checker, run);
        *run = (struct run){{run->of.service, span}, is_intact};
    }
    run->of.span.until_ms = span.until_ms;
}

/* An hour at a time; and one that is damaged, a minute at a time. */
static void check_uploads(struct checker *checker, const char *service)
{
    g_autoptr(GArray) ends = g_array_new(false, false, sizeof(int64_t));
    if (!list_hours(checker, service, ends))
        damage_note("the uploads of %s cannot be listed", service);
    struct run run = {.of.service = service};
    for (size_t i = 0; i < ends->len; i++) {
        struct span hour = span_around(g_array_index(ends, int64_t, i) - 1, DICTIONARY_SPAN_MS);
        if (are_uploads_intact(checker, service, hour)) {
            extend_run(checker, &run, hour, true);
            continue;
        }
        for (int64_t from_ms = hour.from_ms; from_ms < hour.until_ms; from_ms += MINUTE_MS) {
            struct span minute = {from_ms, from_ms + MINUTE_MS};
            extend_run(checker, &run, minute, are_uploads_intact(checker, service, minute));
        }
    }
    end_run(checker, &run);
}

static void check_rollups(struct checker *checker, const char *service, unsigned level)
{
    struct attempt attempt;
    GArray *rollups;
    bool is_read = attempt_begin(checker, service, &attempt) &&
                   snapshot_list_rollups(attempt.snapshot, &attempt.arena, attempt.service, level,
                                         (struct span){0, TIME_MAX_MS}, &rollups, NULL);
    for (size_t i = 0; is_read && i < rollups->len; i++) {
        const struct rollup *rollup = &g_array_index(rollups, struct rollup, i);
        is_read = read_all(&attempt, rollup->span, rollup);
    }
    if (!attempt_end(checker, &attempt))
        damage_note("a rollup of %s cannot be read; queries read its uploads instead", service);
}

static void read_blocks(struct snapshot *snapshot, const struct debug_file *file)
{
    SCOPED_ARENA(arena);
    GArray *addresses;
    bool is_read = snapshot_list_debug_blocks(snapshot, &arena, file, &addresses, NULL);
    for (size_t i = 0; is_read && i < addresses->len; i++) {
        SCOPED_ARENA(scratch);
        is_read = block_decode(&scratch, sqlite_find_debug_block(snapshot, file->id, i));
    }
    if (!is_read)
        snapshot_damaged(snapshot, "a debug file");
}

static void check_debug_file(struct checker *checker, const char *build_id)
{
    struct attempt attempt;
    GArray *found;
    if (attempt_begin(checker, NULL, &attempt) &&
        snapshot_list_debug_files(attempt.snapshot, &attempt.arena, build_id, &found, NULL) && found->len > 0)
        read_blocks(attempt.snapshot, &g_array_index(found, struct debug_file, 0));
    if (attempt_end(checker, &attempt))
        g_array_append_val(checker->result->intact.build_ids, build_id);
    else
        damage_note("the debug file of build %s cannot be read; send it again", build_id);
}

/* Lists as many as can be read. */
static GArray *list_all(struct checker *checker, const char *what, BACKEND_FUNCTION(list_services) * list,
                        size_t item_bytes)
{
    struct attempt attempt;
    GArray *items = arena_array(checker->arena, item_bytes);
    if (attempt_begin(checker, NULL, &attempt))
        list(attempt.snapshot, checker->arena, NULL, items);
    if (!attempt_end(checker, &attempt))
        damage_note("the %s cannot all be listed", what);
    return items;
}

bool check_file(struct store *store, struct arena *arena, struct check *out, GError **error)
{
    *out = (struct check){.intact = {arena_array(arena, sizeof(struct service_span)),
                                     arena_array(arena, sizeof(const char *))}};
    struct checker checker = {store, arena, out, NULL};
    check_pages(&checker);
    const GArray *services = list_all(&checker, "services", sqlite_list_services, sizeof(struct service));
    for (size_t i = 0; i < services->len; i++) {
        const char *service = g_array_index(services, struct service, i).name;
        check_uploads(&checker, service);
        for (unsigned level = 0; level < LEVEL_COUNT; level++)
            check_rollups(&checker, service, level);
    }
    const GArray *files =
        list_all(&checker, "debug files", sqlite_list_debug_files, sizeof(struct debug_file));
    for (size_t i = 0; i < files->len; i++)
        check_debug_file(&checker, g_array_index(files, struct debug_file, i).build_id);
    if (checker.error)
        g_propagate_error(error, checker.error);
    return !checker.error;
}
