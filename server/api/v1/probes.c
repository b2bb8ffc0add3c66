/* GET, POST and DELETE /probes. */
#include <inttypes.h>
#include <string.h>

#include "api/v1/endpoints.h"
#include "api/v1/probe_request.h"
#include "api/v1/reply.h"
#include "base/log.h"
#include "probes/board.h"

#define DEFAULT_LIMIT 10

/* What the processes have made of one probe. */
struct probe_tally {
    size_t running[PROBE_STATES], ended[PROBE_STATES];
    GArray *shown; /* struct probe_outcome: the first few in each state. */
    bool is_capped;
};

static int compare_outcomes(const void *left, const void *right)
{
    const struct probe_outcome *one = left, *other = right;
    if (one->state != other->state)
        return (int)one->state - (int)other->state;
    if (one->has_ended != other->has_ended)
        return one->has_ended - other->has_ended;
    int order = strcmp(one->host, other->host);
    return order ? order : (one->pid > other->pid) - (one->pid < other->pid);
}

static struct probe_tally tally_up(struct arena *arena, GArray *outcomes, size_t limit)
{
    struct probe_tally tally = {.shown = arena_array(arena, sizeof(struct probe_outcome)),
                                .is_capped = outcomes->len >= MAX_PROBE_OUTCOMES};
    g_array_sort(outcomes, compare_outcomes);
    for (size_t i = 0; i < outcomes->len; i++) {
        const struct probe_outcome *outcome = &g_array_index(outcomes, struct probe_outcome, i);
        if (tally.running[outcome->state] + tally.ended[outcome->state] < limit)
            g_array_append_vals(tally.shown, outcome, 1);
        (outcome->has_ended ? tally.ended : tally.running)[outcome->state]++;
    }
    return tally;
}

/* Leaves the object open. */
static void json_probe(GString *out, struct arena *arena, const struct probe *probe)
{
    json_open_object(out, NULL);
    json_string(out, "id", probe_id_format(arena, probe->id));
    json_string(out, "service", probe->service);
    json_string(out, "match", probe->match);
    json_string(out, "function", probe->function);
    json_strings(out, "values", probe_list_values(arena, probe));
    json_decimal(out, "until", probe->until_ms, 3);
}

static void json_outcome(GString *out, const struct probe_outcome *outcome)
{
    json_open_object(out, NULL);
    json_string(out, "host", outcome->host);
    json_integer_or_null(out, "pid", outcome->pid, outcome->pid != 0);
    json_string(out, "program", outcome->program);
    json_string(out, "state", probe_state_name(outcome->state));
    json_string(out, "detail", outcome->detail);
    json_bool(out, "ended", outcome->has_ended);
    json_integer(out, "reported_ms", outcome->reported_ms);
    json_close_object(out);
}

static void json_tally(GString *out, const struct probe_tally *tally)
{
    JSON_COLUMN (out, "states", state, PROBE_STATES) {
        if (tally->running[state] + tally->ended[state] == 0)
            continue;
        json_open_object(out, NULL);
        json_string(out, "state", probe_state_name((Ember__ProbeState)state));
        json_integer(out, "running", tally->running[state]);
        json_integer(out, "ended", tally->ended[state]);
        json_close_object(out);
    }
    JSON_COLUMN (out, "processes", i, tally->shown->len)
        json_outcome(out, &g_array_index(tally->shown, struct probe_outcome, i));
    json_bool(out, "capped", tally->is_capped);
}

static const char *describe_time_left(struct arena *arena, int64_t left_ms)
{
    int64_t seconds = (left_ms + SECOND_MS - 1) / SECOND_MS, minutes = (seconds + 30) / 60;
    if (seconds < 120)
        return arena_printf(arena, "%" PRId64 "s", seconds);
    return minutes < 120 ? arena_printf(arena, "%" PRId64 "m", minutes)
                         : arena_printf(arena, "%" PRId64 "h", (minutes + 30) / 60);
}

static const char *describe_probe(struct arena *arena, const struct probe *probe, int64_t now_ms)
{
    return arena_printf(arena, "%s  %s%s%s in %s%s%s, for %s more", probe_id_format(arena, probe->id),
                        probe->function, *probe->values ? " with " : "", probe->values, probe->service,
                        *probe->match ? " where " : "", probe->match,
                        describe_time_left(arena, probe->until_ms - now_ms));
}

static void text_tally(GString *out, struct arena *arena, const struct probe_tally *tally, size_t limit)
{
    if (tally->shown->len == 0) {
        g_string_append(out, "No process has answered yet. Each gets the probe when it next uploads.\n");
        return;
    }
    struct table table = table_create(arena, "lrlll");
    TABLE_ADD(&table, "HOST", "PID", "PROGRAM", "STATE", "DETAIL");
    for (size_t i = 0; i < tally->shown->len; i++) {
        const struct probe_outcome *each = &g_array_index(tally->shown, struct probe_outcome, i);
        TABLE_ADD(
            &table, each->host, each->pid ? cell_integer(arena, each->pid) : "-", each->program,
            arena_printf(arena, "%s%s", probe_state_name(each->state), each->has_ended ? " (ended)" : ""),
            each->detail);
    }
    table_write(&table, out);
    for (size_t state = 0; state < PROBE_STATES; state++)
        if (tally->running[state] + tally->ended[state] > limit)
            g_string_append_printf(out, "and %zu more: %s\n",
                                   tally->running[state] + tally->ended[state] - limit,
                                   probe_state_name((Ember__ProbeState)state));
    if (tally->is_capped)
        g_string_append_printf(out, "Only %d processes are kept track of.\n", MAX_PROBE_OUTCOMES);
}

static bool write_probe(struct request *request, struct snapshot *snapshot, const struct probe *probe,
                        size_t limit, GError **error)
{
    SCOPED_ARENA(arena);
    GString *out = request->reply;
    GArray *outcomes;
    if (!snapshot_list_probe_outcomes(snapshot, &arena, probe->id, &outcomes, error))
        return false;
    struct probe_tally tally = tally_up(&arena, outcomes, limit);
    if (request->as_text) {
        g_string_append_printf(out, "%s%s\n", out->len ? "\n" : "",
                               describe_probe(&arena, probe, request->now_ms));
        text_tally(out, &arena, &tally, limit);
    } else {
        json_probe(out, &arena, probe);
        json_tally(out, &tally);
        json_close_object(out);
    }
    return true;
}

bool api_probes(struct request *request, struct arena *arena, GError **error)
{
    const char *service = request_text(request, "service");
    size_t limit = DEFAULT_LIMIT;
    struct snapshot *snapshot;
    GArray *probes;
    /* So that the answers are as new as the counts. On a full disk, the older ones are still worth listing.
     */
    probe_board_flush(request->data.probes, NULL);
    if (!request_count(request, "limit", &limit, error) ||
        !snapshot_open(request->data.store, &snapshot, error))
        return false;
    arena_own(arena, snapshot, (GDestroyNotify)snapshot_close);
    if (!snapshot_list_probes(snapshot, arena, request->now_ms, &probes, error))
        return false;

    GString *out = request->reply;
    if (!request->as_text) {
        json_open_object(out, NULL);
        json_bool(out, "takes_values", request->has_tokens);
        json_open_array(out, "probes");
    }
    for (size_t i = 0; i < probes->len; i++) {
        const struct probe *probe = &g_array_index(probes, struct probe, i);
        if ((!service || strcmp(service, probe->service) == 0) &&
            !write_probe(request, snapshot, probe, limit, error))
            return false;
    }
    if (!request->as_text) {
        json_close_array(out);
        json_close_object(out);
    } else if (out->len == 0) {
        g_string_append(out, "There are no probes. \"emberline-query probe add FUNCTION\" makes one.\n");
    }
    return true;
}

static bool add_probe(struct request *request, GError **error)
{
    struct probe probe;
    if (!request_read_probe(request, &probe, error) || !probe_board_add(request->data.probes, &probe, error))
        return false;
    const char *description = describe_probe(&request->arena, &probe, request->now_ms);
    log_line("made the probe %s", description);
    if (request->as_text) {
        g_string_printf(request->reply, "%s\n", description);
    } else {
        json_probe(request->reply, &request->arena, &probe);
        json_close_object(request->reply);
    }
    return true;
}

void api_probes_add(struct request *request)
{
    add_probe(request, &request->error);
    request->finish(request);
}

static bool end_probe(struct request *request, GError **error)
{
    const char *text = request->path_argument;
    int64_t id;
    if ((!text && !request_required(request, "id", &text, error)) || !probe_id_parse(text, &id, error) ||
        !probe_board_end(request->data.probes, id, error))
        return false;
    log_line("ended the probe %s, on request", text);
    request_write_deleted(request, text);
    return true;
}

void api_probes_delete(struct request *request)
{
    end_probe(request, &request->error);
    request->finish(request);
}
