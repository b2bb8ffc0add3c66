#include <string.h>

#include "base/blob.h"
#include "symbols/index.h"
#include "unit.h"

static uint32_t below(GRand *random, size_t end)
{
    return g_rand_int_range(random, 0, (int32_t)end);
}

static struct place random_place(GRand *random, const struct debug_tables *tables)
{
    return (struct place){below(random, tables->texts->len), g_rand_int(random), below(random, 5)};
}

/* With rows at about every other address from `first`. */
static struct debug_tables *random_tables(struct arena *arena, GRand *random, uint64_t first,
                                          size_t addresses)
{
    struct debug_tables *tables = debug_tables_create(arena);
    for (size_t i = 0; i < addresses / 10; i++) {
        const char *text = arena_printf(arena, "%0*zu", (int)below(random, 2000), i);
        debug_tables_add_text(tables, text, strlen(text));
        struct scope scope = {below(random, tables->scopes->len), below(random, tables->texts->len),
                              g_rand_int(random), random_place(random, tables)};
        g_array_append_val(tables->scopes, scope);
    }
    for (uint64_t address = first; address - first < addresses; address++) {
        struct symbol_row symbol = {address, below(random, tables->texts->len)};
        struct code_row code = {address, below(random, tables->scopes->len), random_place(random, tables)};
        if (below(random, 8) == 0)
            g_array_append_val(tables->symbols, symbol);
        if (below(random, 2) == 0)
            g_array_append_val(tables->code, code);
    }
    return tables;
}

static void describe_place(GString *out, const struct debug_tables *tables, struct place place)
{
    g_string_append_printf(out, " %s:%u.%u", debug_tables_text(tables, place.file), place.line,
                           place.discriminator);
}

/* All that the tables say of an address. */
static const char *describe(struct arena *arena, const struct debug_tables *tables, uint64_t address)
{
    GString *out = arena_string(arena);
    struct symbol_row symbol = debug_tables_symbol_at(tables, address);
    struct code_row code = debug_tables_code_at(tables, address);
    g_string_printf(out, "%s@%" G_GUINT64_FORMAT, debug_tables_text(tables, symbol.name), symbol.address);
    describe_place(out, tables, code.place);
    for (uint32_t number = code.scope; number != 0; number = debug_tables_scope(tables, number)->parent) {
        const struct scope *scope = debug_tables_scope(tables, number);
        g_string_append_printf(out, " in %s:%u", debug_tables_text(tables, scope->name), scope->start_line);
        describe_place(out, tables, scope->call);
    }
    return out->str;
}

static const uint64_t first_addresses[] = {0, 0x401000, UINT64_MAX - 2999};

START_TEST(each_block_says_what_the_whole_did)
{
    SCOPED_ARENA(arena);
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    const struct debug_tables *whole = random_tables(&arena, random, first_addresses[_i], 3000);
    GString *bytes = arena_string(&arena);
    debug_index_write(&(struct debug_index){"ab", DEBUG_DWARF, 7, 0, "", blocks_encode(&arena, whole)},
                      bytes);
    struct debug_index index;
    ck_assert(debug_index_read(&arena, cursor_over(bytes->str, bytes->len), &index));
    ck_assert_uint_gt(index.blocks->len, 2);

    const struct debug_tables *part = NULL;
    size_t current = 0;
    for (uint64_t i = 0; i < 3002; i++) {
        SCOPED_ARENA(scratch);
        uint64_t address = first_addresses[_i] + i - 1;
        size_t number = rows_up_to(index.blocks, address);
        if (number != current)
            part = block_decode(&arena, g_array_index(index.blocks, struct block, number - 1).data);
        current = number;
        if (strcmp(describe(&scratch, part, address), describe(&scratch, whole, address)) != 0)
            ck_abort_msg("they differ at %" G_GUINT64_FORMAT, address);
    }
    ck_assert(!debug_index_read(&arena, cursor_over(bytes->str, bytes->len - 1), &index));
}
END_TEST

/* As from a reader that a file has taken over: the checksum is right, and the content is anything. */
START_TEST(what_decodes_is_safe_to_use)
{
    SCOPED_ARENA(arena);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const GArray *blocks = blocks_encode(&arena, random_tables(&arena, random, 0, 60));
    struct cursor plain = blob_expand(&arena, g_array_index(blocks, struct block, 0).data);
    int refused = 0;
    for (int round = 0; round < 1000; round++) {
        SCOPED_ARENA(scratch);
        GString *bytes =
            g_string_append_len(arena_string(&scratch), (const char *)plain.at, (gssize)cursor_size(plain));
        bytes->str[bytes->len - 1 - below(random, 400)] = (char)below(random, 256);
        const struct debug_tables *tables = block_decode(&scratch, blob_compress(&scratch, bytes, BLOB_TEXT));
        refused += !tables;
        for (size_t i = 0; tables && i < tables->code->len; i += 4)
            describe(&scratch, tables, g_array_index(tables->code, struct code_row, i).address);
    }
    ck_assert_int_gt(refused, 100);
    ck_assert_int_lt(refused, 1000);
}
END_TEST

START_TEST(scopes_have_a_greatest_depth)
{
    SCOPED_ARENA(arena);
    struct debug_tables *tables = debug_tables_create(&arena);
    uint32_t depth = MAX_SCOPE_DEPTH + _i;
    for (uint32_t i = 0; i < depth; i++)
        g_array_append_vals(tables->scopes, &(struct scope){.parent = i}, 1);
    g_array_append_vals(tables->code, &(struct code_row){.scope = depth}, 1);
    struct block block = g_array_index(blocks_encode(&arena, tables), struct block, 0);
    ck_assert((block_decode(&arena, block.data) != NULL) == (depth <= MAX_SCOPE_DEPTH));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("block");
    TCase *tests = tcase_create("block");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, each_block_says_what_the_whole_did, 0, CASE_COUNT(first_addresses));
    tcase_add_test(tests, what_decodes_is_safe_to_use);
    tcase_add_loop_test(tests, scopes_have_a_greatest_depth, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
