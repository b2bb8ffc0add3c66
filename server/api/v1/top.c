/* GET /top and /function. */
#include "api/v1/calls.h"
#include "api/v1/endpoints.h"
#include "api/v1/parameters.h"
#include "base/text.h"
#include "profile/units.h"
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
        json_integer_or_null(out, "outermost_calls", row->outermost_calls,
                             row->calls.known && row->outermost_calls != UNKNOWN_SUM);
        json_function_calls(reply, row->function, row->calls);
        if (counts_of(tree->counts, row->function)->is_patched)
            json_real(out, "per_call", reply_ns_per_call(reply, row->function));
    } else {
        json_calls(out, row->calls);
    }
    json_decimal(out, "total", row->total, tree->decimals);
    json_interval(reply, "total_interval", row->total, row->total_variance);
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

/* The three cells that every table here has before its calls. The percentage is of `whole`. */
static void add_total_cells(const struct reply *reply, struct table *table, const struct function_sums *row,
                            amount whole)
{
    TABLE_ADD(table, cell_amount(reply, row->total), cell_interval(reply, row->total, row->total_variance),
              cell_percent(reply->arena, row->total, whole));
}

/* Never exact, since the time is sampled. */
static const char *cell_per_call(const struct reply *reply, uint32_t function)
{
    double ns = reply_ns_per_call(reply, function);
    if (isnan(ns))
        return "-";
    return arena_printf(reply->arena, "≈%s",
                        ns < 10 ? arena_printf(reply->arena, "%.2gns", ns) : cell_rate(reply, ns));
}

static void text_rows(const struct reply *reply, const struct tree *tree, const struct function_sums *rows,
                      size_t count, struct call_notes *notes)
{
    struct arena *arena = reply->arena;
    amount whole = tree->nodes[0].total;
    bool has_per_call = query_has_patched(&reply->query) && tally_clock_of(tree->metric) != TALLY_CLOCKS;
    struct table table = table_create(arena, "rrrrrrrl");
    TABLE_ADD(&table, "SELF", "SELF%", "TOTAL", interval_heading(reply), "TOTAL%", "CALLS",
              has_per_call ? "PER CALL" : "", "FUNCTION");
    for (const struct function_sums *row = rows; row < rows + count; row++) {
        TABLE_ADD(&table, cell_amount(reply, row->self), cell_percent(arena, row->self, whole));
        add_total_cells(reply, &table, row, whole);
        TABLE_ADD(&table, cell_function_calls(reply, row->function, row->calls, notes),
                  has_per_call ? cell_per_call(reply, row->function) : "",
                  cell_function(arena, tree->functions, row->function, row->inlined));
        if (!row->calls.known && !row->inlined)
            call_notes_add_unknown(notes, reply, row->function);
    }
    table_write(&table, reply->out);
}

static void text_neighbours(const struct reply *reply, const char *side, const struct tree *tree,
                            const GArray *rows, amount whole, struct call_notes *notes)
{
    if (rows->len == 0)
        return;
    struct arena *arena = reply->arena;
    bool are_nearest = names_a_count(tree->metric) && query_has_patched(&reply->query);
    struct table table = table_create(arena, "rrrrl");
    TABLE_ADD(&table, "TOTAL", interval_heading(reply), "SHARE", "CALLS",
              are_nearest ? arena_printf(arena, "NEAREST COUNTED %s", side) : side);
    for (size_t i = 0; i < rows->len; i++) {
        const struct function_sums *row = &g_array_index(rows, struct function_sums, i);
        add_total_cells(reply, &table, row, whole);
        TABLE_ADD(&table, cell_calls(arena, row->calls, notes),
                  cell_function(arena, tree->functions, row->function, row->inlined));
    }
    table_write(&table, g_string_append_c(reply->out, '\n'));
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
    struct call_notes notes = {0};
    text_rows(reply, tree, (const struct function_sums *)top.rows->data, top.rows->len, &notes);
    call_notes_write(notes, out);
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
        struct call_notes notes = {0};
        text_rows(&reply, tree, &found.own, 1, &notes);
        reply_write_estimate(&reply, found.own.function);
        text_neighbours(&reply, "CALLER", tree, found.callers, found.own.total, &notes);
        text_neighbours(&reply, "CALLEE", tree, found.callees, found.own.total, &notes);
        call_notes_write(notes, reply.out);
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
