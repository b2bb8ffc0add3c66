#include "symbols/tables.h"

struct debug_tables *debug_tables_create(struct arena *arena)
{
    struct debug_tables *tables = ARENA_NEW(arena, struct debug_tables, 1);
    *tables = (struct debug_tables){.texts = arena_array(arena, sizeof(const char *)),
                                    .scopes = g_array_set_size(arena_array(arena, sizeof(struct scope)), 1),
                                    .symbols = arena_array(arena, sizeof(struct symbol_row)),
                                    .code = arena_array(arena, sizeof(struct code_row)),
                                    .text_numbers = intern_table_create(arena)};
    debug_tables_add_text(tables, "", 0);
    return tables;
}

uint32_t debug_tables_add_text(struct debug_tables *tables, const char *text, size_t size)
{
    uint32_t number = intern(tables->text_numbers, text, MIN(size, MAX_DEBUG_TEXT_BYTES));
    if (number == tables->texts->len)
        g_array_append_vals(tables->texts, &(const char *){intern_get(tables->text_numbers, number).bytes},
                            1);
    return number;
}

size_t rows_up_to(const GArray *rows, uint64_t address)
{
    size_t low = 0, high = rows->len, row_size = g_array_get_element_size((GArray *)rows);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)(rows->data + middle * row_size) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct symbol_row debug_tables_symbol_at(const struct debug_tables *tables, uint64_t address)
{
    size_t count = rows_up_to(tables->symbols, address);
    return count ? g_array_index(tables->symbols, struct symbol_row, count - 1) : (struct symbol_row){0};
}

struct code_row debug_tables_code_at(const struct debug_tables *tables, uint64_t address)
{
    size_t count = rows_up_to(tables->code, address);
    return count ? g_array_index(tables->code, struct code_row, count - 1) : (struct code_row){0};
}
