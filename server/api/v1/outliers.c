/* GET /outliers. */
#include <math.h>

#include "api/v1/endpoints.h"
#include "api/v1/parameters.h"
#include "api/v1/sides.h"
#include "compare/outliers/outliers.h"

#define DEFAULT_LIMIT 50

struct answer {
    struct reply reply;
    const GArray *keys;
    size_t limit;
    struct outliers outliers;
};

static enum basis basis_of(const struct answer *answer)
{
    bool is_gauge = answer->reply.query.metric->aggregation == AGGREGATION_AVERAGE;
    return answer->outliers.is_per_upload ? BASIS_UPLOAD : is_gauge ? BASIS_PROCESS : BASIS_PROCESS_SECOND;
}

static double change_of(struct against_usual rates)
{
    return rates.value == rates.usual ? 0 : (rates.value - rates.usual) / fabs(rates.usual);
}

static void json_outlier(const struct answer *answer, const struct outlier *outlier)
{
    GString *out = answer->reply.out;
    struct functions *functions = answer->outliers.functions;
    bool has_function = outlier->function != NO_FUNCTION;
    json_open_object(out, NULL);
    json_group(out, answer->keys, outlier->values);
    json_string(out, "kind", outlier_kind_names[outlier->kind]);
    if (outlier->doubt)
        json_string(out, "doubt", doubt_words[outlier->doubt]);
    json_real(out, "change", change_of(outlier->total));
    json_real(out, "value", outlier->total.value);
    json_real(out, "usual", outlier->total.usual);
    json_string(out, "function", has_function ? function_name(functions, outlier->function) : NULL);
    if (has_function)
        json_short_names(out, functions, outlier->function);
    json_real(out, "function_value", has_function ? outlier->cost.value : NAN);
    json_real(out, "function_usual", has_function ? outlier->cost.usual : NAN);
    json_integer(out, "from_ms", outlier->span.from_ms);
    json_integer(out, "until_ms", outlier->span.until_ms);
    json_bool(out, "is_part", outlier->is_part);
    json_close_object(out);
}

static void json_stopped(const struct answer *answer, const struct stopped *stopped)
{
    GString *out = answer->reply.out;
    json_open_object(out, NULL);
    json_group(out, answer->keys, stopped->values);
    json_integer(out, "until_ms", stopped->until_ms);
    json_close_object(out);
}

static void json_answer(const struct answer *answer)
{
    const struct reply *reply = &answer->reply;
    const struct outliers *outliers = &answer->outliers;
    GString *out = reply->out;
    json_open_object(out, NULL);
    json_string(out, "service", reply->query.selection.service->name);
    json_string(out, "metric", reply->query.metric->name);
    json_string(out, "unit", reply->query.metric->unit);
    json_string(out, "basis", basis_names[basis_of(answer)]);
    json_integer(out, "compared", outliers->member_count);
    json_string(out, "verdict", outliers_verdict_names[outliers->verdict]);
    json_string(out, "summary", outliers->summary);
    JSON_COLUMN (out, "outliers", i, MIN(outliers->found->len, answer->limit))
        json_outlier(answer, &g_array_index(outliers->found, struct outlier, i));
    JSON_COLUMN (out, "doubtful", i, MIN(outliers->doubtful->len, answer->limit))
        json_outlier(answer, &g_array_index(outliers->doubtful, struct outlier, i));
    json_integer(out, "stopped_count", outliers->stopped->len);
    JSON_COLUMN (out, "stopped", i, MIN(outliers->stopped->len, answer->limit))
        json_stopped(answer, &g_array_index(outliers->stopped, struct stopped, i));
    json_close_object(out);
}

static void add_outlier_row(const struct answer *answer, struct table *table, const struct outlier *outlier)
{
    const struct reply *reply = &answer->reply;
    struct arena *arena = reply->arena;
    const char *function =
        outlier->function == NO_FUNCTION
            ? "-"
            : arena_printf(arena, "%s: %s, usually %s",
                           cell_function(arena, answer->outliers.functions, outlier->function, false),
                           cell_rate(reply, outlier->cost.value), cell_rate(reply, outlier->cost.usual));
    const char *when = outlier->is_part
                           ? arena_printf(arena, "%s to %s", time_format(arena, outlier->span.from_ms),
                                          time_format(arena, outlier->span.until_ms))
                           : "throughout";
    TABLE_ADD(table, group_describe(arena, answer->keys, outlier->values),
              outlier->doubt ? doubt_words[outlier->doubt] : outlier_kind_names[outlier->kind],
              cell_rate(reply, outlier->total.value), cell_rate(reply, outlier->total.usual),
              cell_change(arena, outlier->total.usual, outlier->total.value), when, function);
}

static void text_outliers(const struct answer *answer, const GArray *list, const char *heading,
                          const char *reason_heading)
{
    if (list->len == 0)
        return;
    struct table table = table_create(answer->reply.arena, "llrrrll");
    TABLE_ADD(&table, heading, reason_heading, "VALUE", "USUAL", "CHANGE", "WHEN", "FUNCTION");
    for (size_t i = 0; i < MIN(list->len, answer->limit); i++)
        add_outlier_row(answer, &table, &g_array_index(list, struct outlier, i));
    table_write(&table, g_string_append_c(answer->reply.out, '\n'));
}

static void text_stopped(const struct answer *answer, const GArray *list)
{
    if (list->len == 0)
        return;
    struct arena *arena = answer->reply.arena;
    struct table table = table_create(arena, "ll");
    TABLE_ADD(&table, "STOPPED UPLOADING", "AT");
    for (size_t i = 0; i < MIN(list->len, answer->limit); i++) {
        struct stopped stopped = g_array_index(list, struct stopped, i);
        TABLE_ADD(&table, group_describe(arena, answer->keys, stopped.values),
                  time_format(arena, stopped.until_ms));
    }
    table_write(&table, g_string_append_c(answer->reply.out, '\n'));
}

static void text_answer(const struct answer *answer)
{
    const struct reply *reply = &answer->reply;
    g_string_append_printf(reply->out, "%s: %s %s\n%s\n", reply->query.selection.service->name,
                           reply->query.metric->name, basis_phrases[basis_of(answer)],
                           answer->outliers.summary);
    text_outliers(answer, answer->outliers.found, "OUTLIER", "KIND");
    text_outliers(answer, answer->outliers.doubtful, "UNDECIDED", "WHY");
    text_stopped(answer, answer->outliers.stopped);
}

bool api_outliers(struct request *request, struct arena *arena, GError **error)
{
    struct answer answer = {.limit = DEFAULT_LIMIT};
    if (!request_group_keys(request, arena, "host", &answer.keys, error) ||
        !request_count(request, "limit", &answer.limit, error) ||
        !request_open_reply(request, arena, &answer.reply, error))
        return false;
    if (!outliers_find(arena, &answer.reply.query, answer.keys, &answer.outliers, error))
        return false;
    (request->as_text ? text_answer : json_answer)(&answer);
    return true;
}
