/* GET /top and /function. */
#include "base/json.h"
#include "base/text.h"
#include "http/api.h"
#include "http/estimates.h"
#include "http/table.h"
#include "query/lines.h"
#include "query/top.h"

#define DEFAULT_ROWS 100
#define DEFAULT_TEXT_ROWS 20

static void json_row(const struct view *view, const char *key, const struct tree *tree,
                     const struct function_sums *row, bool is_neighbour)
{
    GString *out = view->request->reply;
    json_open_object(out, key);
    json_function_names(out, tree->functions, row->function);
    if (!is_neighbour) {
        json_string(out, "module", function_module(tree->functions, row->function));
        json_decimal(out, "self", row->self, tree->decimals);
        json_interval(view, "self_interval", row->self, row->self_variance);
        json_counted_total(out, "counted_total", tree, row->calls, row->counted_total);
        json_integer_or_null(out, "outermost_calls", row->outermost_calls, row->calls.known);
    }
    json_decimal(out, "total", row->total, tree->decimals);
    json_interval(view, "total_interval", row->total, row->total_variance);
    json_calls(out, row->calls);
    json_bool(out, "inlined", row->inlined);
    json_close_object(out);
}

static void json_rows(const struct view *view, const char *key, const struct tree *tree, const GArray *rows,
                      bool are_neighbours)
{
    GString *out = view->request->reply;
    json_open_array(out, key);
    for (size_t i = 0; i < rows->len; i++)
        json_row(view, NULL, tree, &g_array_index(rows, struct function_sums, i), are_neighbours);
    json_close_array(out);
}

/* The five cells that every table here ends in. Percentages are of `whole`. */
static void add_total_cells(const struct view *view, struct table *table, const struct tree *tree,
                            const struct function_sums *row, amount whole)
{
    TABLE_ADD(table, view_cell(view, row->total), cell_interval(view, row->total, row->total_variance),
              cell_percent(view->arena, row->total, whole), cell_calls(view->arena, row->calls),
              cell_function(view->arena, tree->functions, row->function, row->inlined));
}

static void text_rows(const struct view *view, const struct tree *tree, const struct function_sums *rows,
                      size_t count)
{
    amount whole = tree->nodes[0].total;
    struct table table = table_create(view->arena, "rrrrrrl");
    TABLE_ADD(&table, "SELF", "SELF%", "TOTAL", interval_heading(view), "TOTAL%", "CALLS", "FUNCTION");
    for (size_t i = 0; i < count; i++) {
        TABLE_ADD(&table, view_cell(view, rows[i].self), cell_percent(view->arena, rows[i].self, whole));
        add_total_cells(view, &table, tree, &rows[i], whole);
    }
    table_write(&table, view->request->reply);
}

static void text_neighbours(const struct view *view, const char *heading, const struct tree *tree,
                            const GArray *rows, amount whole)
{
    if (rows->len == 0)
        return;
    struct table table = table_create(view->arena, "rrrrl");
    TABLE_ADD(&table, "TOTAL", interval_heading(view), "SHARE", "CALLS", heading);
    for (size_t i = 0; i < rows->len; i++)
        add_total_cells(view, &table, tree, &g_array_index(rows, struct function_sums, i), whole);
    table_write(&table, g_string_append_c(view->request->reply, '\n'));
}

static bool has_partial(const GArray *rows)
{
    for (size_t i = 0; i < rows->len; i++)
        if (g_array_index(rows, struct function_sums, i).calls.partial)
            return true;
    return false;
}

static void write_top(struct view *view, const struct tree *tree, struct top top, size_t limit,
                      const char *search)
{
    GString *out = view->request->reply;
    size_t count = top.rows->len;
    g_array_set_size(top.rows, MIN(count, limit));
    view_write_header(view, tree->nodes[0].total, tree->nodes[0].total_variance);
    if (!view->request->as_text) {
        json_integer(out, "function_count", count);
        json_decimal(out, "matched_total", top.matched_total, tree->decimals);
        json_interval(view, "matched_interval", top.matched_total, top.matched_variance);
        json_rows(view, "functions", tree, top.rows, false);
        json_close_object(out);
        return;
    }
    text_rows(view, tree, (const struct function_sums *)top.rows->data, top.rows->len);
    if (has_partial(top.rows))
        g_string_append(out, PARTIAL_NOTE);
    if (count > limit)
        g_string_append_printf(out, "\n%zu of %zu functions; raise limit to see more.\n", limit, count);
    if (search)
        g_string_append_printf(out, "\nPaths that hold a match: %s (%s).\n",
                               view_cell(view, top.matched_total),
                               cell_percent(view->arena, top.matched_total, tree->nodes[0].total));
}

bool api_top(struct request *request, struct arena *arena, GError **error)
{
    size_t limit = request->as_text ? DEFAULT_TEXT_ROWS : DEFAULT_ROWS;
    int order = TOP_BY_SELF;
    struct view view;
    struct merge *merge;
    struct tree tree;
    if (!request_count(request, "limit", &limit, error) ||
        !request_choice(request, "sort", "self total calls", &order, error) ||
        !view_open(&view, request, arena, error) || !view_start_merge(&view, NULL, &merge, error) ||
        !view_build_tree(&view, merge, true, ALL_NODES, &tree, error))
        return false;
    const char *search = request_text(request, "search");
    write_top(&view, &tree, top_rank(arena, &tree, (enum top_order)order, search), limit, search);
    return true;
}

static void json_lines(const struct view *view, struct lines *lines)
{
    GString *out = view->request->reply;
    const GArray *rows = lines_rank(lines);
    json_open_array(out, "lines");
    for (size_t i = 0; i < rows->len; i++) {
        const struct line_sums *row = &g_array_index(rows, struct line_sums, i);
        json_open_object(out, NULL);
        json_string(out, "file", row->at.file);
        json_integer_or_null(out, "line", row->at.line, row->at.file);
        json_decimal(out, "self", row->self, view->decimals);
        json_decimal(out, "total", row->total, view->decimals);
        json_interval(view, "total_interval", row->total, row->total_variance);
        json_close_object(out);
    }
    json_close_array(out);

    const struct module *module = lines->without_dwarf;
    if (!module) {
        json_string(out, "without_dwarf", NULL);
        return;
    }
    json_open_object(out, "without_dwarf");
    json_string(out, "path", text_printable(view->arena, module->path));
    json_string(out, "build_id", text_hex(view->arena, module->build_id, module->build_id_size));
    json_close_object(out);
}

static void text_lines(const struct view *view, struct lines *lines, amount whole)
{
    struct arena *arena = view->arena;
    GString *out = view->request->reply;
    const GArray *rows = lines_rank(lines);
    if (rows->len > 0 && g_array_index(rows, struct line_sums, 0).at.file) {
        struct table table = table_create(arena, "rrrrl");
        TABLE_ADD(&table, "TOTAL", interval_heading(view), "SHARE", "SELF", "LINE");
        for (size_t i = 0; i < rows->len; i++) {
            const struct line_sums *row = &g_array_index(rows, struct line_sums, i);
            TABLE_ADD(&table, view_cell(view, row->total),
                      cell_interval(view, row->total, row->total_variance),
                      cell_percent(arena, row->total, whole), view_cell(view, row->self),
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
    struct view view;
    struct merge *merge;
    struct tree tree;
    if (!request_required(request, "name", &name, error) || !view_open(&view, request, arena, error))
        return false;
    view.with_lines = true;
    if (!view_start_merge(&view, name, &merge, error) ||
        !view_build_tree(&view, merge, true, ALL_NODES, &tree, error))
        return false;
    struct lines *lines = lines_create(arena, merge->frames, merge->focus);
    if (!view_fill_lines(&view, lines, error))
        return false;

    struct neighbours found = top_neighbours(arena, &tree, merge->focus);
    view_write_header(&view, tree.nodes[0].total, tree.nodes[0].total_variance);
    if (request->as_text) {
        text_rows(&view, &tree, &found.own, 1);
        text_neighbours(&view, "CALLER", &tree, found.callers, found.own.total);
        text_neighbours(&view, "CALLEE", &tree, found.callees, found.own.total);
        if (found.own.calls.partial || has_partial(found.callers) || has_partial(found.callees))
            g_string_append(request->reply, PARTIAL_NOTE);
        if (view.uncounted->has_any)
            g_string_append(request->reply, INHERITED_NOTE);
        text_lines(&view, lines, found.own.total);
        return true;
    }
    json_row(&view, "function", &tree, &found.own, false);
    json_rows(&view, "callers", &tree, found.callers, true);
    json_rows(&view, "callees", &tree, found.callees, true);
    json_lines(&view, lines);
    json_close_object(request->reply);
    return true;
}
