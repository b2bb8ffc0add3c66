#include "store/resolver.h"

#include "base/query_budget.h"
#include "base/text.h"
#include "store/damage.h"

struct resolved_module {
    struct debug_file file;
    GArray *addresses; /* Of its blocks. */
};

struct resolver {
    struct arena *arena;
    struct debug_files *debug_files;
    struct snapshot *snapshot;
    struct intern_table *builds;
    GArray *modules;            /* struct resolved_module *, by build. */
    struct cached_block *block; /* The last one given out. */
    size_t misses;
    GError *error;
};

static void resolver_clear(void *object)
{
    struct resolver *resolver = object;
    g_clear_pointer(&resolver->block, cached_block_release);
    g_clear_error(&resolver->error);
}

struct resolver *resolver_create(struct arena *arena, struct debug_files *debug_files,
                                 struct snapshot *snapshot)
{
    struct resolver *resolver = ARENA_NEW(arena, struct resolver, 1);
    *resolver = (struct resolver){.arena = arena,
                                  .debug_files = debug_files,
                                  .snapshot = snapshot,
                                  .builds = intern_table_create(arena),
                                  .modules = arena_array(arena, sizeof(struct resolved_module *))};
    return arena_own(arena, resolver, resolver_clear);
}

static struct resolved_module *load_module(struct resolver *resolver, const struct module *module)
{
    struct arena *arena = resolver->arena;
    const char *build_id = text_hex(arena, module->build_id, module->build_id_size);
    GArray *files;
    if (resolver->error ||
        !snapshot_list_debug_files(resolver->snapshot, arena, build_id, &files, &resolver->error) ||
        files->len == 0)
        return NULL;
    struct resolved_module *found = ARENA_NEW(arena, struct resolved_module, 1);
    found->file = g_array_index(files, struct debug_file, 0);
    return snapshot_list_debug_blocks(resolver->snapshot, arena, &found->file, &found->addresses,
                                      &resolver->error)
               ? found
               : NULL;
}

struct resolved_module *resolver_open(struct resolver *resolver, const struct module *module)
{
    if (module->build_id_size == 0)
        return NULL;
    uint32_t build = intern(resolver->builds, module->build_id, module->build_id_size);
    if (build == resolver->modules->len) {
        struct resolved_module *found = load_module(resolver, module);
        g_array_append_val(resolver->modules, found);
        /* Its package may have been installed since the profile arrived. */
        if (resolved_module_level(found) < DEBUG_DWARF)
            debug_files_mention(resolver->debug_files, module);
    }
    return g_array_index(resolver->modules, struct resolved_module *, build);
}

enum debug_level resolved_module_level(const struct resolved_module *module)
{
    return module ? module->file.level : DEBUG_NONE;
}

bool resolved_module_address(const struct resolved_module *module, uint64_t *offset)
{
    *offset += (uint64_t)module->file.code_bias;
    return module->file.code_bias != -1;
}

static struct cached_block *load_block(struct resolver *resolver, const struct debug_file *file,
                                       size_t number)
{
    SCOPED_ARENA(arena);
    struct block_cache *cache = debug_files_cache(resolver->debug_files);
    struct block_key key = {file->id, number};
    struct cached_block *block = block_cache_find(cache, key);
    struct cursor data;
    resolver->misses += !block;
    if (block ||
        !snapshot_read_debug_block(resolver->snapshot, &arena, file, number, &data, &resolver->error))
        return block;
    /* The cache has a limit of its own. */
    struct query_budget *budget = g_steal_pointer(&query_budget_current);
    block = block_cache_add(cache, key, data);
    query_budget_current = budget;
    if (!block)
        damage_fail(&resolver->error,
                    arena_printf(&arena, "the debug file of build %s does not decode; send it again",
                                 file->build_id));
    return block;
}

const struct debug_tables *resolver_tables_at(struct resolver *resolver, const struct resolved_module *module,
                                              uint64_t address)
{
    if (resolver->error)
        return NULL;
    size_t number = rows_up_to(module->addresses, address) - 1;
    const struct cached_block *last = resolver->block;
    if (!last || last->key.file_id != module->file.id || last->key.number != number) {
        g_clear_pointer(&resolver->block, cached_block_release);
        resolver->block = load_block(resolver, &module->file, number);
    }
    return resolver->block ? resolver->block->tables : NULL;
}

size_t resolver_misses(const struct resolver *resolver)
{
    return resolver->misses;
}

bool resolver_check(const struct resolver *resolver, GError **error)
{
    return error_check(resolver->error, error);
}
