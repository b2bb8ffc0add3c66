/* GET /top and /function. */
#include "api/v1/endpoints.h"
#include "api/v1/parameters.h"
#include "base/text.h"
#include "query/results.h"

#define DEFAULT_ROWS 100
#define DEFAULT_TEXT_ROWS 20

static void json_row(const struct reply *reply, const char *key, const struct tree *tree,
                     const struct function_sums *row, bool is_neighbour)
{
    GString *out = reply->out;
    json_open_object(out, key);
    json_function_names(out, tree->functions, row->function);
    if (!is_neighbour) {
        json_string(out, "module", function_module(tree->functions, row->function));
        json_decimal(out, "self", row->self, tree->decimals);
        json_interval(reply, "self_interval", row->self, row->self_variance);
        json_counted_total(out, "counted_total", tree, row->calls, row->counted_total);
        json_integer_or_null(out, "outermost_calls", row->outermost_calls, row->calls.known);
    }
    json_decimal(out, "total", row->total, tree->decimals);
    json_interval(reply, "total_interval", row->total, row->total_variance);
    json_calls(out, row->calls);
    json_bool(out, "inlined", row->inlined);
    json_close_object(out);
}

static void json_rows(const struct reply *reply, const char *key, const struct tree *tree, const GArray *rows,
                      bool are_neighbours)
{
    GString *out = reply->out;
    JSON_COLUMN (out, key, i, rows->len)
        json_row(reply, NULL, tree, &g_array_index(rows, struct function_sums, i), are_neighbours);
}

/* The five cells that every table here ends in. Percentages are of `whole`. */
static void add_total_cells(const struct reply *reply, struct table *table, const struct tree *tree,
                            const struct function_sums *row, amount whole)
{
    TABLE_ADD(table, cell_amount(reply, row->total), cell_interval(reply, row->total, row->total_variance),
              cell_percent(reply->arena, row->total, whole), cell_calls(reply->arena, row->calls),
              cell_function(reply->arena, tree->functions, row->function, row->inlined));
}

static void text_rows(const struct reply *reply, const struct tree *tree, const struct function_sums *rows,
                      size_t count)
{
    amount whole = tree->nodes[0].total;
    struct table table = table_create(reply->arena, "rrrrrrl");
    TABLE_ADD(&table, "SELF", "SELF%", "TOTAL", interval_heading(reply), "TOTAL%", "CALLS", "FUNCTION");
    for (size_t i = 0; i < count; i++) {
        TABLE_ADD(&table, cell_amount(reply, rows[i].self), cell_percent(reply->arena, rows[i].self, whole));
        add_total_cells(reply, &table, tree, &rows[i], whole);
    }
    table_write(&table, reply->out);
}

static void text_neighbours(const struct reply *reply, const char *heading, const struct tree *tree,
                            const GArray *rows, amount whole)
{
    if (rows->len == 0)
        return;
    struct table table = table_create(reply->arena, "rrrrl");
    TABLE_ADD(&table, "TOTAL", interval_heading(reply), "SHARE", "CALLS", heading);
    for (size_t i = 0; i < rows->len; i++)
        add_total_cells(reply, &table, tree, &g_array_index(rows, struct function_sums, i), whole);
    table_write(&table, g_string_append_c(reply->out, '\n'));
}

static bool has_partial(const GArray *rows)
{
    for (size_t i = 0; i < rows->len; i++)
        if (g_array_index(rows, struct function_sums, i).calls.partial)
            return true;
    return false;
}

static void write_top(struct reply *reply, const struct tree *tree, struct top top, size_t limit,
                      const char *search)
{
    GString *out = reply->out;
    size_t count = top.rows->len;
    g_array_set_size(top.rows, MIN(count, limit));
    reply_write_header(reply, tree->nodes[0].total, tree->nodes[0].total_variance);
    if (!reply->request->as_text) {
        json_integer(out, "function_count", count);
        json_decimal(out, "matched_total", top.matched_total, tree->decimals);
        json_interval(reply, "matched_interval", top.matched_total, top.matched_variance);
        json_rows(reply, "functions", tree, top.rows, false);
        json_close_object(out);
        return;
    }
    text_rows(reply, tree, (const struct function_sums *)top.rows->data, top.rows->len);
    if (has_partial(top.rows))
        g_string_append(out, PARTIAL_NOTE);
    if (count > limit)
        g_string_append_printf(out, "\n%zu of %zu functions; raise limit to see more.\n", limit, count);
    if (search)
        g_string_append_printf(out, "\nPaths that hold a match: %s (%s).\n",
                               cell_amount(reply, top.matched_total),
                               cell_percent(reply->arena, top.matched_total, tree->nodes[0].total));
}

bool api_top(struct request *request, struct arena *arena, GError **error)
{
    size_t limit = request->as_text ? DEFAULT_TEXT_ROWS : DEFAULT_ROWS;
    int order = TOP_BY_SELF;
    struct reply reply;
    struct tree tree;
    if (!request_count(request, "limit", &limit, error) ||
        !request_choice(request, "sort", "self total calls", &order, error) ||
        !request_open_reply(request, arena, &reply, error) ||
        !query_tree(&reply.query, true, ALL_NODES, &tree, error))
        return false;
    const char *search = request_text(request, "search");
    write_top(&reply, &tree, top_rank(arena, &tree, (enum top_order)order, search), limit, search);
    return true;
}

static void json_lines(const struct reply *reply, struct lines *lines)
{
    GString *out = reply->out;
    const GArray *rows = lines_rank(lines);
    JSON_COLUMN (out, "lines", i, rows->len) {
        const struct line_sums *row = &g_array_index(rows, struct line_sums, i);
        json_open_object(out, NULL);
        json_string(out, "file", row->at.file);
        json_integer_or_null(out, "line", row->at.line, row->at.file);
        json_decimal(out, "self", row->self, reply->query.decimals);
        json_decimal(out, "total", row->total, reply->query.decimals);
        json_interval(reply, "total_interval", row->total, row->total_variance);
        json_close_object(out);
    }

    const struct module *module = lines->without_dwarf;
    if (!module) {
        json_string(out, "without_dwarf", NULL);
        return;
    }
    json_open_object(out, "without_dwarf");
    json_string(out, "path", text_printable(reply->arena, module->path));
    json_string(out, "build_id", text_hex(reply->arena, module->build_id, module->build_id_size));
    json_close_object(out);
}

static void text_lines(const struct reply *reply, struct lines *lines, amount whole)
{
    struct arena *arena = reply->arena;
    GString *out = reply->out;
    const GArray *rows = lines_rank(lines);
    if (rows->len > 0 && g_array_index(rows, struct line_sums, 0).at.file) {
        struct table table = table_create(arena, "rrrrl");
        TABLE_ADD(&table, "TOTAL", interval_heading(reply), "SHARE", "SELF", "LINE");
        for (size_t i = 0; i < rows->len; i++) {
            const struct line_sums *row = &g_array_index(rows, struct line_sums, i);
            TABLE_ADD(&table, cell_amount(reply, row->total),
                      cell_interval(reply, row->total, row->total_variance),
                      cell_percent(arena, row->total, whole), cell_amount(reply, row->self),
                      row->at.file ? arena_printf(arena, "%s:%u", row->at.file, row->at.line) : "(no line)");
        }
        table_write(&table, g_string_append_c(out, '\n'));
    }
    const struct module *module = lines->without_dwarf;
    if (module)
        g_string_append_printf(
            out, "\nFor lines and inlined calls, %s: emberline symbols %s\n",
            module->build_id_size ? "send its DWARF (from -g, or a -dbgsym package)"
                                  : "build with -g -Wl,--build-id, and run",
            (char *)arena_own(arena, g_shell_quote(text_printable(arena, module->path)), g_free));
}

bool api_function(struct request *request, struct arena *arena, GError **error)
{
    const char *name;
    struct reply reply;
    struct function_result result;
    if (!request_required(request, "name", &name, error) ||
        !request_open_reply(request, arena, &reply, error) ||
        !query_function(reply.query, name, &result, error))
        return false;

    const struct tree *tree = &result.tree;
    struct neighbours found = result.neighbours;
    reply_write_header(&reply, tree->nodes[0].total, tree->nodes[0].total_variance);
    if (request->as_text) {
        text_rows(&reply, tree, &found.own, 1);
        text_neighbours(&reply, "CALLER", tree, found.callers, found.own.total);
        text_neighbours(&reply, "CALLEE", tree, found.callees, found.own.total);
        if (found.own.calls.partial || has_partial(found.callers) || has_partial(found.callees))
            g_string_append(reply.out, PARTIAL_NOTE);
        if (reply.query.uncounted->has_any)
            g_string_append(reply.out, INHERITED_NOTE);
        text_lines(&reply, result.lines, found.own.total);
        return true;
    }
    json_row(&reply, "function", tree, &found.own, false);
    json_rows(&reply, "callers", tree, found.callers, true);
    json_rows(&reply, "callees", tree, found.callees, true);
    json_lines(&reply, result.lines);
    json_close_object(reply.out);
    return true;
}
