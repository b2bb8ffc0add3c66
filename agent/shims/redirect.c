/* Coming first in the loader's order is not enough to see every call to the allocator. A library that is
 * opened with RTLD_DEEPBIND looks among its own dependencies first, as does dlsym with a handle; and the shim
 * exports none of an allocator's own names. */
#include "shims/heap.h"

#include "elf/dynamic.h"

#define FILTER_BITS 12

struct redirection {
    bool filter[1 << FILTER_BITS]; /* by filter_index: whether that may be an interposer's `next` */
    bool was_refused;
};

struct library {
    const struct dl_phdr_info *info;
    struct redirection *redirection;
    struct dynamic dynamic;
};

static size_t filter_index(uintptr_t address)
{
    return address * 0x9e3779b97f4a7c15 >> (64 - FILTER_BITS);
}

/* 0 if there is none. */
static uintptr_t interposer_for(const struct library *library, uintptr_t definition)
{
    if (!definition || !library->redirection->filter[filter_index(definition)])
        return 0;
    const struct interposer *found = NULL;
    EACH_INTERPOSER (each)
        if ((uintptr_t)LOAD_RELAXED(each->next) == definition && (!found || each->lookup < found->lookup))
            found = each;
    return found ? (uintptr_t)found->own : 0;
}

/* By value, which takes in aliases such as __libc_free. */
static void redirect_symbols(struct library *library)
{
    uintptr_t base = library->info->dlpi_addr;
    const Elf64_Sym *symbol = library->dynamic.symbols;
    for (const Elf64_Sym *end = symbol + library->dynamic.symbol_count; symbol < end; symbol++) {
        uintptr_t own = interposer_for(library, base + symbol->st_value);
        if (own && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
            library->redirection->was_refused |=
                !dynamic_overwrite(library->info, (uintptr_t)&symbol->st_value, own - base);
    }
}

static void redirect_references(struct library *library, struct relocations table)
{
    for (size_t i = 0; i < table.count; i++) {
        uintptr_t slot = library->info->dlpi_addr + table.first[i].r_offset;
        if (!ELF64_R_SYM(table.first[i].r_info) || slot % sizeof slot)
            continue;
        uintptr_t own = interposer_for(library, LOAD_RELAXED(*(_Atomic uintptr_t *)slot));
        if (own)
            library->redirection->was_refused |= !dynamic_overwrite(library->info, slot, own);
    }
}

static bool has_a_definition(const struct dl_phdr_info *info)
{
    EACH_INTERPOSER (each) {
        const struct link_map *file = link_map_at((uintptr_t)LOAD_RELAXED(each->next));
        if (file && file->l_addr == info->dlpi_addr)
            return true;
    }
    return false;
}

static int redirect_library(struct dl_phdr_info *info, size_t size, void *redirection)
{
    (void)size;
    struct library library = {info, .redirection = redirection};
    if (!dynamic_of(info, &library.dynamic))
        return 0;
    if (has_a_definition(info))
        redirect_symbols(&library);
    redirect_references(&library, library.dynamic.data);
    redirect_references(&library, library.dynamic.calls);
    return 0;
}

bool redirect_to_interposers(void)
{
    struct redirection redirection = {0};
    EACH_INTERPOSER (each)
        redirection.filter[filter_index((uintptr_t)LOAD_RELAXED(each->next))] = true;
    dl_iterate_phdr(redirect_library, &redirection);
    return !redirection.was_refused;
}
