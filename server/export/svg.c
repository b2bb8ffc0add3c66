/* A flame graph in one file. It has a drawing of the wider frames, for viewers that run no script; and the
 * whole tree, from which the script draws in its place. web/src/svg/profile.ts reads that. */
#include "export/export.h"

#include <string.h>

#include "base/json.h"
#include "base/query_budget.h"

/* web/src/svg has the same two. */
#define HEADER_HEIGHT 56
#define ROW_HEIGHT 20

#define MAX_DRAWN_NODES 20000
#define MAX_DRAWN_DEPTH 500
#define MIN_DRAWN_PERCENT 0.05
#define MIN_LABELLED_PERCENT 2.0
#define MAX_NAME_CHARACTERS 200

#define NEUTRAL "#dcd8d2"
static const char *const colours[] = {"#f9b384", "#f8a578", "#fbc388", "#f6a08b", "#fcd08e",
                                      "#f7b69b", "#fbbd72", "#f9dc9b", "#f4ab6c", "#fac9a4"};

struct drawing {
    const struct subject *subject;
    const struct tree *tree;
    const amount *magnitudes;
    GString *out;
};

/* Markers, such as "[unknown]", are grey. */
static const char *colour_of(const char *name)
{
    return *name == '[' ? NEUTRAL : colours[g_str_hash(name) % G_N_ELEMENTS(colours)];
}

static void append_text(GString *out, const char *text)
{
    g_autofree char *escaped = g_markup_escape_text(text, -1);
    g_string_append(out, escaped);
}

static void append_element(GString *out, const char *name, const char *attributes, const char *text)
{
    g_string_append_printf(out, "<%s%s>", name, attributes);
    append_text(out, text);
    g_string_append_printf(out, "</%s>\n", name);
}

static void append_name(GString *out, const char *name)
{
    const char *end = name;
    for (int i = 0; i < MAX_NAME_CHARACTERS && *end; i++)
        end = g_utf8_next_char(end);
    g_autofree char *start = g_strndup(name, end - name);
    append_text(out, start);
    g_string_append(out, *end ? "…" : "");
}

static double percent_of(const struct drawing *drawing, amount magnitude)
{
    return drawing->magnitudes[0] ? 100 * (double)magnitude / (double)drawing->magnitudes[0] : 100;
}

/* Leaves the element open. It is an <svg>, which clips its label at any width. */
static void open_box(const struct drawing *drawing, amount start, amount magnitude, uint32_t row,
                     const char *colour)
{
    g_string_append_printf(drawing->out,
                           "<svg x=\"%.3f%%\" y=\"%u\" width=\"%.3f%%\" height=\"%d\">"
                           "<rect width=\"100%%\" height=\"100%%\" fill=\"%s\" stroke=\"#fff\"/>",
                           start ? percent_of(drawing, start) : 0, HEADER_HEIGHT + row * ROW_HEIGHT,
                           percent_of(drawing, magnitude), ROW_HEIGHT, colour);
}

static void draw_frame(const struct drawing *drawing, uint32_t number, amount start)
{
    GString *out = drawing->out;
    const struct node *node = &drawing->tree->nodes[number];
    const char *name = number ? function_display_name(drawing->tree->functions, node->function) : "all";
    open_box(drawing, start, drawing->magnitudes[number], node->depth, number ? colour_of(name) : NEUTRAL);
    append_name(g_string_append(out, "<title>"), name);
    amount_append(g_string_append(out, ": "), node->total, drawing->tree->decimals);
    append_text(g_string_append_c(out, ' '), strcmp(drawing->subject->unit, "count") == 0
                                                 ? drawing->subject->metric
                                                 : drawing->subject->unit);
    g_string_append(out, "</title>");
    if (percent_of(drawing, drawing->magnitudes[number]) >= MIN_LABELLED_PERCENT) {
        append_name(g_string_append(out, "<text x=\"5\" y=\"14\">"), name);
        g_string_append(out, "</text>");
    }
    g_string_append(out, "</svg>\n");
}

/* Without it, callees that are left out would look like their caller's own time. */
static void draw_rest(const struct drawing *drawing, const struct node *caller, amount start, amount end)
{
    if (end == start || percent_of(drawing, end - start) < MIN_DRAWN_PERCENT)
        return;
    open_box(drawing, start, end - start, caller->depth + 1, NEUTRAL);
    g_string_append(drawing->out, "<title>Frames too narrow or too deep to draw</title></svg>\n");
}

/* Returns the number of rows. */
static uint32_t draw_tree(const struct drawing *drawing)
{
    SCOPED_ARENA(arena);
    const struct node *nodes = drawing->tree->nodes;
    struct pruned_tree pruned = tree_prune(&arena, drawing->tree, MAX_DRAWN_NODES);
    /* For each kept node: where its next callee starts, and where its last one ends. */
    amount *next = ARENA_NEW(&arena, amount, pruned.count), *end = ARENA_NEW(&arena, amount, pruned.count);
    uint32_t depth = 0;
    for (size_t i = 0; i < pruned.count; i++) {
        uint32_t number = pruned.kept[i], caller = pruned.position[nodes[number].parent];
        amount magnitude = drawing->magnitudes[number];
        if (percent_of(drawing, magnitude) < MIN_DRAWN_PERCENT || nodes[number].depth > MAX_DRAWN_DEPTH)
            continue;
        next[i] = next[caller];
        end[i] = next[i] + magnitude - ABS(nodes[number].self);
        next[caller] += i > 0 ? magnitude : 0;
        depth = MAX(depth, nodes[number].depth);
        draw_frame(drawing, number, next[i]);
    }
    for (size_t i = 0; i < pruned.count; i++)
        draw_rest(drawing, &nodes[pruned.kept[i]], next[i], end[i]);
    return depth + 2;
}

static void json_functions(GString *out, struct functions *functions)
{
    json_open_array(out, "functions");
    for (uint32_t i = 0; i < functions_count(functions); i++) {
        json_open_array(out, NULL);
        json_string(out, NULL, function_name(functions, i));
        json_string(out, NULL, function_display_name(functions, i));
        json_string(out, NULL, function_module(functions, i));
        json_string(out, NULL, colour_of(function_display_name(functions, i)));
        json_string(out, NULL, function_short_name(functions, i));
        json_close_array(out);
    }
    json_close_array(out);
}

/* Values are whole numbers in a string, which a script can read without rounding. */
static void json_nodes(GString *out, const struct tree *tree)
{
    g_autoptr(GString) selves = g_string_new("0");
    JSON_COLUMN (out, "depth", i, tree->count)
        json_integer(out, NULL, tree->nodes[i].depth);
    JSON_COLUMN (out, "function", i, tree->count)
        json_integer(out, NULL, i == 0 ? -1 : (amount)tree->nodes[i].function);
    json_open_array(out, "inlined");
    for (size_t i = 1; i < tree->count; i++) {
        amount_append(g_string_append_c(selves, ' '), tree->nodes[i].self, 0);
        if (tree->nodes[i].inlined)
            json_integer(out, NULL, i);
    }
    json_close_array(out);
    json_string(out, "self", selves->str);
}

static const char *json_profile(struct arena *arena, const struct subject *subject, const struct tree *tree)
{
    GString *out = arena_string(arena);
    json_open_object(out, NULL);
    json_string(out, "unit", subject->unit);
    json_integer(out, "decimals", tree->decimals);
    json_bool(out, "inverted", subject->is_inverted);
    json_string(out, "search", subject->search ? subject->search : "");
    json_functions(out, tree->functions);
    json_nodes(out, tree);
    json_close_object(out);
    return out->str;
}

bool svg_write(const struct subject *subject, const struct tree *tree, struct svg_viewer viewer, GString *out,
               GError **error)
{
    SCOPED_ARENA(arena);
    const char *profile = json_profile(&arena, subject, tree);
    if (!export_check_size(strlen(profile), error) || !query_budget_check(3 * strlen(profile), error))
        return false;
    struct drawing drawing = {subject, tree, tree_magnitudes(&arena, tree), arena_string(&arena)};
    uint32_t rows = draw_tree(&drawing);

    g_string_append_printf(out,
                           "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                           "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1200\" height=\"%u\" "
                           "font-family=\"monospace\" font-size=\"11.5\" fill=\"#2b1a0e\">\n",
                           HEADER_HEIGHT + rows * ROW_HEIGHT);
    append_element(out, "title", "", subject->title);
    append_element(out, "desc", "", subject->summary);
    /* A browser would otherwise ask the file's host for an icon. */
    g_string_append(out, "<link xmlns=\"http://www.w3.org/1999/xhtml\" rel=\"icon\" href=\"data:,\"/>\n");
    append_element(out, "style", "", viewer.style);
    g_string_append(out, "<g id=\"drawing\">\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
    append_element(out, "text", " x=\"12\" y=\"24\" font-size=\"15\" font-weight=\"bold\"", subject->title);
    append_element(out, "text", " x=\"12\" y=\"43\" fill=\"#6b655e\"", subject->summary);
    g_string_append(g_string_append(out, drawing.out->str), "</g>\n");
    append_element(out, "metadata", "", profile);
    append_element(out, "script", "", viewer.script);
    g_string_append(out, "</svg>\n");
    return true;
}
