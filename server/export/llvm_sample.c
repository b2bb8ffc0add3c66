/* LLVM's sample profile, as text: see llvm/ProfileData/SampleProfReader.h, and
 * docs/reference/export-formats.md for the numbers.
 */
#include "export/export.h"

#include <inttypes.h>
#include <string.h>

#include "base/sort.h"
#include "base/text.h"

/* One line of the file, or a call target within one. It has no padding. */
struct item_key {
    uint32_t parent;
    uint32_t offset, discriminator; /* Where it is in its parent. */
    uint32_t name;                  /* Of a function, an inlined call or a target; 0 for a source line. */
};

struct item {
    struct item_key key;
    amount own, calls; /* A source line's or a target's. */
    amount entries;    /* A function's, as far as they were counted or estimated. */
    bool is_partial;   /* Some were not counted... */
    bool lacks_some;   /* ...and there is no estimate of those. */
    amount as_target;  /* A function's calls through pointers. */
    amount total;
    GArray *children; /* Their numbers; NULL if there are none. */
};

struct writer {
    struct arena *arena;
    struct intern_table *names, *keys;
    GArray *items; /* Item 0 is the file, and a parent comes before its child. */
};

static struct item *item_at(const struct writer *writer, uint32_t number)
{
    return &g_array_index(writer->items, struct item, number);
}

static uint32_t find_item(struct writer *writer, struct item_key key)
{
    uint32_t number = intern(writer->keys, &key, sizeof key);
    if (number < writer->items->len)
        return number;
    g_array_append_vals(writer->items, &(struct item){.key = key}, 1);
    struct item *parent = item_at(writer, key.parent);
    if (!parent->children)
        parent->children = arena_array(writer->arena, sizeof number);
    g_array_append_val(parent->children, number);
    return number;
}

/* Without the suffix of a clone. 0 if the format has no way to write it. */
static uint32_t add_name(struct writer *writer, const char *symbol)
{
    const char *unique = strstr(symbol, ".__uniq.");
    const char *end = strchrnul(unique ? unique + strlen(".__uniq.") : symbol, '.');
    size_t size = end - symbol;
    bool is_plain = size > 0 && !g_ascii_isdigit(*symbol) &&
                    strspn(symbol, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_$.") >= size;
    return is_plain ? intern(writer->names, symbol, size) : 0;
}

/* clang packs three numbers into DWARF's discriminator, and a profile is keyed by the first. */
static uint32_t base_discriminator(uint32_t packed)
{
    if (packed & 1)
        return 0;
    uint32_t low = packed >> 1 & 0x1f;
    return packed & 0x40 ? (packed >> 2 & 0xfe0) | low : low;
}

static struct item_key key_within(uint32_t parent, const struct scope *scope, struct place place,
                                  uint32_t name)
{
    return (struct item_key){parent, (place.line - scope->start_line) & 0xffff,
                             base_discriminator(place.discriminator), name};
}

/* The item of a function, or of a call that was inlined into one. 0 if it cannot be written. */
static uint32_t find_scope(struct writer *writer, const struct debug_tables *tables, uint32_t number)
{
    const struct scope *scope = debug_tables_scope(tables, number);
    uint32_t name =
        number && scope->start_line ? add_name(writer, debug_tables_text(tables, scope->name)) : 0;
    if (!name || !scope->parent)
        return name ? find_item(writer, (struct item_key){.name = name}) : 0;
    uint32_t parent = scope->call.line ? find_scope(writer, tables, scope->parent) : 0;
    return parent ? find_item(writer, key_within(parent, debug_tables_scope(tables, scope->parent),
                                                 scope->call, name))
                  : 0;
}

static void add_entries(struct writer *writer, const struct debug_tables *tables, uint32_t scope,
                        const struct address_sums *sums)
{
    while (debug_tables_scope(tables, scope)->parent)
        scope = debug_tables_scope(tables, scope)->parent;
    uint32_t function = find_scope(writer, tables, scope);
    if (function) {
        /* Static functions of one name are one to the compiler. */
        struct item *item = item_at(writer, function);
        const struct count *count = sums->count;
        item->is_partial |= count->is_partial;
        item->lacks_some |= count->is_partial && !count->has_estimate;
        item->entries += count->has_estimate
                             ? (amount)round((double)count->estimate.calls * (double)sums->entries /
                                             (double)count->tally.calls)
                             : sums->entries;
    }
}

static void add_targets(struct writer *writer, uint32_t line, const GArray *targets,
                        const struct functions *functions)
{
    for (size_t i = 0; targets && i < targets->len; i++) {
        struct call_target target = g_array_index(targets, struct call_target, i);
        const char *symbol = function_symbol(functions, target.function);
        uint32_t name = symbol && target.count > 0 ? add_name(writer, symbol) : 0;
        if (!name)
            continue;
        uint32_t item = find_item(writer, (struct item_key){line, .name = name});
        item_at(writer, item)->calls += target.count;
    }
}

static void add_address(struct writer *writer, const struct debug_tables *tables, uint64_t address,
                        const struct address_sums *sums, const struct functions *functions)
{
    struct code_row row = debug_tables_code_at(tables, address);
    if (sums->entries > 0)
        add_entries(writer, tables, row.scope, sums);
    uint32_t scope =
        row.place.line && (sums->own > 0 || sums->calls > 0) ? find_scope(writer, tables, row.scope) : 0;
    if (!scope)
        return;
    uint32_t line = find_item(writer, key_within(scope, debug_tables_scope(tables, row.scope), row.place, 0));
    item_at(writer, line)->own += sums->own;
    item_at(writer, line)->calls += sums->calls;
    add_targets(writer, line, sums->targets, functions);
}

static bool is_target(const struct writer *writer, const struct item *item)
{
    return item->key.parent != 0 && item_at(writer, item->key.parent)->key.name == 0;
}

static void credit_targets(struct writer *writer)
{
    for (uint32_t number = 1; number < writer->items->len; number++) {
        const struct item *item = item_at(writer, number);
        uint32_t function;
        if (is_target(writer, item) && intern_find(writer->keys, &(struct item_key){.name = item->key.name},
                                                   sizeof item->key, &function))
            item_at(writer, function)->as_target += item->calls;
    }
}

/* A count of calls is the number of times that its line ran. Failing that, a line is taken to cost 1 of the
 * metric, which for time is a nanosecond. */
static void sum_totals(struct writer *writer)
{
    for (uint32_t number = writer->items->len - 1; number > 0; number--) {
        struct item *item = item_at(writer, number);
        item->total += item->calls > 0 ? item->calls : item->own;
        if (!is_target(writer, item))
            item_at(writer, item->key.parent)->total += item->total;
    }
}

static int compare_items(const void *left, const void *right, void *context)
{
    const struct writer *writer = context;
    const struct item *a = item_at(writer, *(const uint32_t *)left),
                      *b = item_at(writer, *(const uint32_t *)right);
    int order = amount_descending(b->key.offset, a->key.offset);
    order = order ? order : amount_descending(b->key.discriminator, a->key.discriminator);
    order = order ? order : amount_descending(a->total, b->total);
    return order ? order
                 : strcmp(intern_get(writer->names, a->key.name).bytes,
                          intern_get(writer->names, b->key.name).bytes);
}

static const struct item *child_at(const struct writer *writer, const struct item *item, size_t index)
{
    return item->children && index < item->children->len
               ? item_at(writer, g_array_index(item->children, uint32_t, index))
               : NULL;
}

/* clang takes a function that was never entered for cold, so where counts are missing it gets an estimate. */
static amount entries_of(const struct writer *writer, const struct item *function)
{
    const struct item *first = child_at(writer, function, 0);
    amount estimate = function->as_target > 0 ? function->as_target : first ? first->total : 0;
    return function->entries > 0 && !function->lacks_some ? function->entries
                                                          : MAX(function->entries, estimate);
}

static void append_count(GString *out, const char *before, amount count)
{
    g_string_append_printf(out, "%s%" PRIu64, before, (uint64_t)MIN(count, (amount)INT64_MAX));
}

static void write_item(const struct writer *writer, const struct item *item, int depth, GString *out)
{
    const char *name = intern_get(writer->names, item->key.name).bytes;
    if (depth > 0) {
        g_string_append_printf(out, "%*s%" PRIu32, depth, "", item->key.offset);
        if (item->key.discriminator)
            g_string_append_printf(out, ".%" PRIu32, item->key.discriminator);
        g_string_append(out, ": ");
    }
    append_count(g_string_append(out, name), *name ? ":" : "",
                 depth > 0 ? item->total : MAX(item->total, item->entries));
    if (depth == 0)
        append_count(out, ":", entries_of(writer, item));

    const struct item *child;
    for (size_t i = 0; !*name && (child = child_at(writer, item, i)); i++)
        append_count(
            g_string_append(g_string_append_c(out, ' '), intern_get(writer->names, child->key.name).bytes),
            ":", child->total);
    g_string_append_c(out, '\n');
    for (size_t i = 0; *name && (child = child_at(writer, item, i)); i++)
        write_item(writer, child, depth + 1, out);
}

static bool fail_without_dwarf(struct arena *arena, const struct module *module, GError **error)
{
    const char *name = text_printable(arena, module_file_name(module));
    if (module->build_id_size == 0)
        return FAIL(error, FAILURE_NOT_FOUND,
                    "%s has no build id, so no DWARF can be matched to it; link it with -Wl,--build-id",
                    name);
    return FAIL(error, FAILURE_NOT_FOUND,
                "the server has no DWARF that describes the functions of %s, build %s; build it with -g "
                "-fdebug-info-for-profiling, without -gsplit-dwarf, and run: emberline symbols %s",
                name, text_hex(arena, module->build_id, module->build_id_size),
                (char *)arena_own(arena, g_shell_quote(text_printable(arena, module->path)), g_free));
}

bool llvm_sample_write(const char *title, const struct build *build, struct frames *frames, GString *out,
                       GError **error)
{
    SCOPED_ARENA(arena);
    struct writer writer = {&arena, intern_table_create(&arena), intern_table_create(&arena),
                            g_array_set_size(arena_array(&arena, sizeof(struct item)), 1)};
    intern_text(writer.names, "");
    intern(writer.keys, &(struct item_key){0}, sizeof(struct item_key));

    /* In the order of their addresses, they need each block of the debug file only once. */
    GArray *all = arena_own(&arena, g_array_copy(build->sums), (GDestroyNotify)g_array_unref);
    g_array_sort(all, compare_uint64);
    const struct resolved_module *module = resolver_open(frames->resolver, &build->module);
    for (size_t i = 0; i < all->len && resolved_module_level(module) == DEBUG_DWARF; i++) {
        const struct address_sums *sums = &g_array_index(all, struct address_sums, i);
        uint64_t address = sums->address;
        const struct debug_tables *tables =
            !build->module.by_file_offset || resolved_module_address(module, &address)
                ? resolver_tables_at(frames->resolver, module, address)
                : NULL;
        if (tables)
            add_address(&writer, tables, address, sums, frames->functions);
    }
    if (!resolver_check(frames->resolver, error))
        return false;
    if (writer.items->len == 1)
        return fail_without_dwarf(&arena, &build->module, error);

    credit_targets(&writer);
    sum_totals(&writer);
    for (uint32_t number = 0; number < writer.items->len; number++)
        if (item_at(&writer, number)->children)
            g_array_sort_with_data(item_at(&writer, number)->children, compare_items, &writer);
    g_string_append_printf(out, "# %s\n", title);
    const struct item *function;
    for (size_t i = 0; (function = child_at(&writer, item_at(&writer, 0), i)); i++) {
        if (function->is_partial)
            g_string_append(
                out, "# The calls of the next function are partial, so its entries are an estimate.\n");
        write_item(&writer, function, 0, out);
    }
    return true;
}
