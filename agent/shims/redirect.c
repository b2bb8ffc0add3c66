#include "shims/redirect.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shims/heap.h"

enum {
    FILTER_BITS = 12
};

struct library {
    const struct dl_phdr_info *info;
    const bool *filter; /* by filter_index: whether that may be a stand-in's `next` */
    uintptr_t dynamic[DT_NUM], gnu_hash;
    size_t relative_count;
    /* The page that has been made writable, and what it was. */
    uintptr_t open_page;
    int protection;
};

static size_t filter_index(uintptr_t address)
{
    return address * 0x9e3779b97f4a7c15 >> (64 - FILTER_BITS);
}

/* 0 if there is none. */
static uintptr_t stand_in_for(const struct library *library, uintptr_t definition)
{
    if (!definition || !library->filter[filter_index(definition)])
        return 0;
    const struct stand_in *found = NULL;
    EACH_STAND_IN (each)
        if ((uintptr_t)PEEK(each->next) == definition && (!found || each->lookup < found->lookup))
            found = each;
    return found ? (uintptr_t)found->own : 0;
}

/* As the loader has left it. */
static int protection_of(const struct dl_phdr_info *info, uintptr_t page, size_t page_bytes)
{
    int protection = PROT_NONE;
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (start >= page + page_bytes || end <= page)
            continue;
        if (segment->p_type == PT_GNU_RELRO && end >= page + page_bytes)
            return PROT_READ;
        if (segment->p_type == PT_LOAD)
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static void close_page(struct library *library)
{
    if (library->open_page)
        mprotect((void *)library->open_page, 1, library->protection);
    library->open_page = 0;
}

/* Code on the same page stays executable throughout. Where the system forbids that, the word stays as it is.
 */
static void overwrite(struct library *library, uintptr_t address, uintptr_t value)
{
    size_t page_bytes = (size_t)getpagesize();
    uintptr_t page = address & ~(page_bytes - 1);
    int protection = protection_of(library->info, page, page_bytes);
    if (!(protection & PROT_WRITE) && page != library->open_page) {
        close_page(library);
        if (mprotect((void *)page, 1, protection | PROT_WRITE) != 0)
            return;
        library->open_page = page;
        library->protection = protection;
    }
    PUBLISH(*(_Atomic uintptr_t *)address, value);
}

/* The loader has relocated the addresses in a dynamic section, unless that is read-only. */
static const void *address_in(const struct library *library, uintptr_t address)
{
    return (const void *)(address +
                          (address && address < library->info->dlpi_addr ? library->info->dlpi_addr : 0));
}

/* Only the hash tables know. The GNU one has a chain for each bucket, whose last element is odd. */
static size_t symbol_count(const struct library *library)
{
    const uint32_t *table = address_in(library, library->gnu_hash);
    if (!table)
        return (table = address_in(library, library->dynamic[DT_HASH])) ? table[1] : 0;
    uint32_t bucket_count = table[0], first_hashed = table[1], last = 0;
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2], *chains = buckets + bucket_count;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = MAX(last, buckets[i]);
    while (last && !(chains[last - first_hashed] & 1))
        last++;
    return last + 1;
}

/* By value, which takes in aliases such as __libc_free. */
static void redirect_symbols(struct library *library)
{
    uintptr_t base = library->info->dlpi_addr;
    const Elf64_Sym *symbol = address_in(library, library->dynamic[DT_SYMTAB]);
    for (const Elf64_Sym *end = symbol + symbol_count(library); symbol < end; symbol++) {
        uintptr_t own = stand_in_for(library, base + symbol->st_value);
        if (own && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
            overwrite(library, (uintptr_t)&symbol->st_value, own - base);
    }
}

static void redirect_references(struct library *library, int table_tag, int size_tag, size_t first)
{
    const Elf64_Rela *table = address_in(library, library->dynamic[table_tag]);
    for (size_t i = first; table && i < library->dynamic[size_tag] / sizeof *table; i++) {
        uintptr_t slot = library->info->dlpi_addr + table[i].r_offset;
        if (!ELF64_R_SYM(table[i].r_info) || slot % sizeof slot)
            continue;
        uintptr_t own = stand_in_for(library, PEEK(*(_Atomic uintptr_t *)slot));
        if (own)
            overwrite(library, slot, own);
    }
}

static bool has_a_definition(const struct dl_find_object *object)
{
    EACH_STAND_IN (each)
        if ((void *)PEEK(each->next) >= object->dlfo_map_start &&
            (void *)PEEK(each->next) < object->dlfo_map_end)
            return true;
    return false;
}

static int redirect_library(struct dl_phdr_info *info, size_t size, void *filter)
{
    (void)size;
    const Elf64_Dyn *entry = NULL;
    for (unsigned i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (const Elf64_Dyn *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    /* One that another thread is still loading is not found. */
    struct dl_find_object object;
    if (!entry || _dl_find_object((void *)entry, &object) != 0)
        return 0;

    struct library library = {info, .filter = filter};
    for (; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
            library.dynamic[entry->d_tag] = entry->d_un.d_val;
        else if (entry->d_tag == DT_GNU_HASH)
            library.gnu_hash = entry->d_un.d_ptr;
        else if (entry->d_tag == DT_RELACOUNT)
            library.relative_count = entry->d_un.d_val;
    }
    if (has_a_definition(&object))
        redirect_symbols(&library);
    redirect_references(&library, DT_RELA, DT_RELASZ, library.relative_count);
    redirect_references(&library, DT_JMPREL, DT_PLTRELSZ, 0);
    close_page(&library);
    return 0;
}

void redirect_to_stand_ins(void)
{
    bool filter[1 << FILTER_BITS] = {0};
    EACH_STAND_IN (each)
        filter[filter_index((uintptr_t)PEEK(each->next))] = true;
    dl_iterate_phdr(redirect_library, filter);
}
