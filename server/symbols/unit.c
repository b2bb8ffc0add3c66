#include "symbols/unit.h"

#include "base/sort.h"
#include <dwarf.h>
#include <string.h>

/* The scope that holds from an address up to the next edge's. */
struct edge {
    uint64_t address;
    uint32_t scope;
};

/* A walk through the line table, which libdw has sorted by address. */
struct line_walk {
    Dwarf_Lines *lines;
    size_t next, count;
    struct place place;
};

void unit_init(struct unit *unit, struct arena *arena, struct debug_tables *tables, Dwarf_Die die)
{
    *unit = (struct unit){
        .arena = arena, .tables = tables, .die = die, .spans = arena_array(arena, sizeof(struct span))};
}

/* libdw puts the compiler's folder in front of only some paths. Distributions make that folder relative. */
static uint32_t add_path(struct unit *unit, const char *path)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    if (folder && !g_path_is_absolute(path) &&
        !(g_str_has_prefix(path, folder) && path[strlen(folder)] == '/'))
        path = arena_printf(unit->arena, "%s/%s", folder, path);
    g_autofree char *absolute = g_canonicalize_filename(path, "/");
    path = absolute + !g_path_is_absolute(path);
    return debug_tables_add_text(unit->tables, path, strlen(path));
}

uint32_t unit_file(struct unit *unit, uint64_t index)
{
    if (!unit->file_texts) {
        if (dwarf_getsrcfiles(&unit->die, &unit->files, &unit->file_count) != 0)
            unit->file_count = 0;
        unit->file_texts = ARENA_NEW(unit->arena, uint32_t, unit->file_count);
    }
    if (index >= unit->file_count)
        return 0;
    const char *path = unit->file_texts[index] ? NULL : dwarf_filesrc(unit->files, index, NULL, NULL);
    if (path)
        unit->file_texts[index] = add_path(unit, path);
    return unit->file_texts[index];
}

/* Cuts the addresses wherever a span starts or ends, and paints the pieces with each span in turn. */
static GArray *flatten_spans(struct unit *unit)
{
    const struct span *spans = (const struct span *)unit->spans->data;
    GArray *cuts = arena_array(unit->arena, sizeof(struct edge));
    for (size_t i = 0; i < unit->spans->len; i++)
        g_array_append_vals(
            cuts, ((struct edge[]){{spans[i].address, SCOPE_ELSEWHERE}, {spans[i].end, SCOPE_ELSEWHERE}}), 2);
    g_array_sort(cuts, compare_uint64);

    struct edge *edges = (struct edge *)cuts->data;
    size_t distinct = 0;
    for (size_t i = 0; i < cuts->len; i++)
        if (i == 0 || edges[i].address != edges[i - 1].address)
            edges[distinct++] = edges[i];
    g_array_set_size(cuts, distinct);

    for (size_t i = 0; i < unit->spans->len; i++)
        for (size_t k = rows_up_to(cuts, spans[i].address) - 1; edges[k].address < spans[i].end; k++)
            edges[k].scope = spans[i].scope;
    return cuts;
}

static uint64_t next_line_address(const struct line_walk *walk)
{
    Dwarf_Addr address = UINT64_MAX;
    if (walk->next < walk->count)
        dwarf_lineaddr(dwarf_onesrcline(walk->lines, walk->next), &address);
    return address;
}

static struct place place_of(struct unit *unit, Dwarf_Line *line)
{
    bool ends_sequence = false;
    int number = 0;
    unsigned discriminator = 0;
    Dwarf_Files *files;
    size_t file;
    dwarf_lineendsequence(line, &ends_sequence);
    dwarf_lineno(line, &number);
    dwarf_linediscriminator(line, &discriminator);
    if (ends_sequence || number <= 0 || dwarf_line_file(line, &files, &file) != 0)
        return (struct place){0};
    return (struct place){unit_file(unit, file), number, discriminator};
}

/* Of several rows at one address, the last is the instruction's. */
static void walk_to(struct unit *unit, struct line_walk *walk, uint64_t address)
{
    size_t first = walk->next;
    while (walk->next < walk->count && next_line_address(walk) <= address)
        walk->next++;
    if (walk->next > first)
        walk->place = address < unit->dropped_until
                          ? (struct place){0}
                          : place_of(unit, dwarf_onesrcline(walk->lines, walk->next - 1));
}

bool unit_add_rows(struct unit *unit)
{
    struct line_walk walk = {0};
    if (unit->spans->len > 0 && dwarf_hasattr(&unit->die, DW_AT_stmt_list) &&
        dwarf_getsrclines(&unit->die, &walk.lines, &walk.count) != 0)
        return false;

    const GArray *cuts = flatten_spans(unit);
    const struct edge *edges = (const struct edge *)cuts->data;
    struct code_row last = {0};
    for (size_t i = 0; i < cuts->len; i++) {
        for (uint64_t address = edges[i].address;;) {
            struct code_row row = {.address = address};
            bool is_ours = edges[i].scope != SCOPE_ELSEWHERE; /* The last edge never is. */
            if (is_ours) {
                walk_to(unit, &walk, address);
                row = (struct code_row){address, edges[i].scope, walk.place};
            }
            if (row.scope != last.scope || memcmp(&row.place, &last.place, sizeof row.place) != 0)
                g_array_append_val(unit->tables->code, row);
            last = row;
            if (!is_ours || (address = next_line_address(&walk)) >= edges[i + 1].address)
                break;
        }
    }
    return true;
}
