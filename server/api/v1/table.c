#include "api/v1/table.h"

#include <string.h>

/* A longer cell pushes its own row out of line, rather than every other. */
#define MAX_COLUMN_WIDTH 80

struct table table_create(struct arena *arena, const char *alignment)
{
    return (struct table){alignment, arena_array(arena, sizeof(const char *))};
}

static size_t display_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
    }
    return width;
}

static void append_spaces(GString *out, size_t count)
{
    while (count-- > 0)
        g_string_append_c(out, ' ');
}

void table_write(const struct table *table, GString *out)
{
    SCOPED_ARENA(arena);
    const char *const *cells = (const char *const *)table->cells->data;
    size_t columns = strlen(table->alignment);
    size_t *widths = ARENA_NEW(&arena, size_t, columns);
    for (size_t i = 0; i < table->cells->len && query_budget_has_room(0); i++) {
        size_t width = display_width(cells[i]);
        widths[i % columns] = MAX(widths[i % columns], MIN(width, MAX_COLUMN_WIDTH));
    }

    /* Padding is put off until text follows it, so that no line ends in spaces. */
    for (size_t i = 0, owed = 0; i < table->cells->len && query_budget_has_room(0); i++) {
        size_t column = i % columns, width = display_width(cells[i]);
        size_t padding = MAX(widths[column], width) - width;
        bool right = table->alignment[column] == 'r';
        owed += right ? padding : 0;
        if (*cells[i]) {
            append_spaces(out, owed);
            g_string_append(out, cells[i]);
            owed = 0;
        }
        owed += (right ? 0 : padding) + (widths[column] > 0 ? 2 : 0);
        if (column + 1 == columns) {
            g_string_append_c(out, '\n');
            owed = 0;
        }
    }
}

const char *cell_decimal(struct arena *arena, amount value, unsigned decimals)
{
    GString *text = arena_string(arena);
    amount_append(text, value, decimals);
    return text->str;
}

const char *cell_integer(struct arena *arena, amount value)
{
    return cell_decimal(arena, value, 0);
}

const char *cell_percent(struct arena *arena, amount part, amount whole)
{
    return whole == 0 ? "-" : arena_printf(arena, "%.1f%%", 100 * (double)part / (double)whole);
}

const char *cell_bar(amount part, amount whole)
{
    static const char bar[] = "########################################";
    const int width = sizeof bar - 1;
    return bar + width - (whole == 0 ? 0 : (int)(width * (double)part / (double)whole + 0.5));
}
