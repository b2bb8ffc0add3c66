#include "symbols/block.h"

#include <string.h>
#include <zstd.h>

#include "base/blob.h"
#include "base/limits.h"

/* A block is closed once it has this many rows, or this much text. */
#define FULL_ROWS 1024
#define FULL_TEXT_BYTES (128 * 1024)
/* The row that fills one can bring a name and a file for each of its scopes. */
#define MAX_BLOCK_BYTES (MIB + 2 * MAX_SCOPE_DEPTH * (MAX_DEBUG_TEXT_BYTES + 1))

/* One of a block's tables, as it is written. Addresses and lines are differences from the row before. */
struct column {
    GString *bytes;
    uint32_t count;
    uint64_t address;
    uint32_t line;
};

/* The number that a text or scope of the whole file has in the block that last used it. */
struct local_number {
    uint32_t block, number;
};

struct encoder {
    const struct debug_tables *tables;
    uint32_t block; /* Counted from 1. */
    struct local_number *text_numbers, *scope_numbers;
    struct column texts, scopes, symbols, code;
};

static uint32_t put_text(struct encoder *encoder, uint32_t text)
{
    struct local_number *local = &encoder->text_numbers[text];
    if (text != 0 && local->block != encoder->block) {
        *local = (struct local_number){encoder->block, ++encoder->texts.count};
        blob_put_text(encoder->texts.bytes, debug_tables_text(encoder->tables, text));
    }
    return local->number;
}

static void put_place(struct encoder *encoder, struct column *column, struct place place)
{
    blob_put_varint(column->bytes, put_text(encoder, place.file));
    blob_put_signed(column->bytes, (amount)place.line - column->line);
    blob_put_varint(column->bytes, place.discriminator);
    column->line = place.line;
}

static uint32_t put_scope(struct encoder *encoder, uint32_t number)
{
    struct local_number *local = &encoder->scope_numbers[number];
    if (number != 0 && local->block != encoder->block) {
        const struct scope *scope = debug_tables_scope(encoder->tables, number);
        blob_put_varint(encoder->scopes.bytes, put_scope(encoder, scope->parent));
        blob_put_varint(encoder->scopes.bytes, put_text(encoder, scope->name));
        blob_put_varint(encoder->scopes.bytes, scope->start_line);
        put_place(encoder, &encoder->scopes, scope->call);
        *local = (struct local_number){encoder->block, ++encoder->scopes.count};
    }
    return local->number;
}

static void start_row(struct column *column, uint64_t address)
{
    blob_put_varint(column->bytes, address - column->address);
    column->address = address;
    column->count++;
}

static void put_symbol(struct encoder *encoder, struct symbol_row row)
{
    start_row(&encoder->symbols, row.address);
    blob_put_varint(encoder->symbols.bytes, put_text(encoder, row.name));
}

static void put_code(struct encoder *encoder, struct code_row row)
{
    start_row(&encoder->code, row.address);
    blob_put_varint(encoder->code.bytes, put_scope(encoder, row.scope));
    put_place(encoder, &encoder->code, row.place);
}

/* It opens with the two rows that hold at its address, which may start before it. Returns where it ends,
 * or 0 if it is the last. */
static uint64_t fill_block(struct encoder *encoder, uint64_t address)
{
    const struct debug_tables *tables = encoder->tables;
    put_symbol(encoder, debug_tables_symbol_at(tables, address));
    put_code(encoder, debug_tables_code_at(tables, address));

    size_t symbol = rows_up_to(tables->symbols, address), code = rows_up_to(tables->code, address);
    while (symbol < tables->symbols->len || code < tables->code->len) {
        const struct symbol_row *symbols = (const struct symbol_row *)tables->symbols->data;
        const struct code_row *rows = (const struct code_row *)tables->code->data;
        bool symbol_is_next = code == tables->code->len || (symbol < tables->symbols->len &&
                                                            symbols[symbol].address <= rows[code].address);
        if (encoder->symbols.count + encoder->code.count >= FULL_ROWS ||
            encoder->texts.bytes->len + encoder->scopes.bytes->len >= FULL_TEXT_BYTES)
            return symbol_is_next ? symbols[symbol].address : rows[code].address;
        if (symbol_is_next)
            put_symbol(encoder, symbols[symbol++]);
        else
            put_code(encoder, rows[code++]);
    }
    return 0;
}

static void take_column(GString *out, struct column *column)
{
    blob_put_varint(out, column->count);
    g_string_append_len(out, column->bytes->str, (gssize)column->bytes->len);
    *column = (struct column){.bytes = g_string_truncate(column->bytes, 0)};
}

static struct cursor take_block(struct encoder *encoder, struct arena *arena)
{
    SCOPED_ARENA(scratch);
    GString *plain = arena_string(&scratch);
    take_column(plain, &encoder->texts);
    take_column(plain, &encoder->scopes);
    take_column(plain, &encoder->symbols);
    take_column(plain, &encoder->code);
    return blob_copy(arena, blob_compress(&scratch, plain, BLOB_TEXT));
}

GArray *blocks_encode(struct arena *arena, const struct debug_tables *tables)
{
    SCOPED_ARENA(scratch);
    struct encoder encoder = {.tables = tables,
                              .text_numbers = ARENA_NEW(&scratch, struct local_number, tables->texts->len),
                              .scope_numbers = ARENA_NEW(&scratch, struct local_number, tables->scopes->len),
                              .texts.bytes = arena_string(&scratch),
                              .scopes.bytes = arena_string(&scratch),
                              .symbols.bytes = arena_string(&scratch),
                              .code.bytes = arena_string(&scratch)};
    GArray *blocks = arena_array(arena, sizeof(struct block));
    uint64_t address = 0;
    do {
        encoder.block++;
        uint64_t end = fill_block(&encoder, address);
        struct block block = {address, take_block(&encoder, arena)};
        g_array_append_val(blocks, block);
        address = end;
    } while (address != 0);
    return blocks;
}

/* Sized once, with `reserved` zeroed rows first. */
static GArray *read_table(struct arena *arena, struct cursor *in, size_t row_size, size_t reserved)
{
    size_t count = cursor_count(in);
    count = reserved + cursor_check(in, count, MIB);
    return g_array_set_size(arena_array(arena, row_size), count);
}

static struct place read_place(struct cursor *in, const struct debug_tables *tables, uint32_t *line)
{
    struct place place;
    place.file = cursor_index(in, tables->texts->len);
    place.line = *line = cursor_check(in, (unsigned __int128)cursor_signed(in) + *line, (uint64_t)1 << 32);
    place.discriminator = cursor_index(in, (uint64_t)1 << 32);
    return place;
}

static uint64_t read_address(struct cursor *in, uint64_t *address)
{
    return *address =
               cursor_check(in, (unsigned __int128)cursor_varint(in) + *address, (unsigned __int128)1 << 64);
}

static void read_texts(struct arena *arena, struct cursor *in, struct debug_tables *tables)
{
    tables->texts = read_table(arena, in, sizeof(const char *), 1);
    for (size_t i = 0; i < tables->texts->len; i++) {
        const char *text = g_array_index(tables->texts, const char *, i) = i ? cursor_text(in) : "";
        in->damaged |= strlen(text) > MAX_DEBUG_TEXT_BYTES;
    }
}

static void read_scopes(struct arena *arena, struct cursor *in, struct debug_tables *tables)
{
    tables->scopes = read_table(arena, in, sizeof(struct scope), 1);
    uint8_t *depth = ARENA_NEW(arena, uint8_t, tables->scopes->len);
    for (uint32_t i = 1, line = 0; i < tables->scopes->len; i++) {
        struct scope *scope = debug_tables_scope(tables, i);
        scope->parent = cursor_index(in, i);
        scope->name = cursor_index(in, tables->texts->len);
        scope->start_line = cursor_index(in, (uint64_t)1 << 32);
        scope->call = read_place(in, tables, &line);
        depth[i] = cursor_check(in, depth[scope->parent] + 1, MAX_SCOPE_DEPTH + 1);
    }
}

static void read_symbols(struct arena *arena, struct cursor *in, struct debug_tables *tables)
{
    tables->symbols = read_table(arena, in, sizeof(struct symbol_row), 0);
    uint64_t address = 0;
    for (size_t i = 0; i < tables->symbols->len; i++) {
        struct symbol_row *row = &g_array_index(tables->symbols, struct symbol_row, i);
        row->address = read_address(in, &address);
        row->name = cursor_index(in, tables->texts->len);
    }
}

static void read_code(struct arena *arena, struct cursor *in, struct debug_tables *tables)
{
    tables->code = read_table(arena, in, sizeof(struct code_row), 0);
    uint64_t address = 0;
    for (uint32_t i = 0, line = 0; i < tables->code->len; i++) {
        struct code_row *row = &g_array_index(tables->code, struct code_row, i);
        row->address = read_address(in, &address);
        row->scope = cursor_index(in, tables->scopes->len);
        row->place = read_place(in, tables, &line);
    }
}

const struct debug_tables *block_decode(struct arena *arena, struct cursor data)
{
    if (ZSTD_getFrameContentSize(data.at, cursor_size(data)) > MAX_BLOCK_BYTES)
        return NULL;
    struct cursor in = blob_expand(arena, data);
    struct debug_tables *tables = ARENA_NEW(arena, struct debug_tables, 1);
    read_texts(arena, &in, tables);
    read_scopes(arena, &in, tables);
    read_symbols(arena, &in, tables);
    read_code(arena, &in, tables);
    return in.damaged || cursor_size(in) > 0 ? NULL : tables;
}
