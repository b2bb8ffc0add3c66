#include "observe/loaded_code.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "observe/process.h"

enum {
    /* Listing takes no more than one part in this many of the time, and this many where nothing calls for it.
     */
    LISTING_PARTS = 100,
    ROUTINE_LISTING_PARTS = 20000,
    /* For one thread's stack. The deepest takes a tenth of this, and rules that are made to be slow far more.
     */
    MOST_COPIES = 200000,
};

#define UNRESOLVED UINT32_MAX
/* Too short for the kernel to have gone through its ids and given one again. */
#define TID_LIFE_NS MILLISECOND_NS

struct code_region {
    uint64_t end;
    uintptr_t start;
    struct region first; /* of the file that it is in, or last follows; owns the path */
    uint32_t module;
    uint32_t last_module; /* that it was resolved to, under this listing or an earlier one */
    bool is_alone;        /* `first` is the region itself, until it is resolved */
};

static struct loaded_code *code_of(void *member, size_t offset)
{
    return (struct loaded_code *)((char *)member - offset);
}

static bool copy(struct foreign_memory *memory, void *to, uintptr_t address, size_t bytes)
{
    struct loaded_code *code = code_of(memory, offsetof(struct loaded_code, memory));
    const struct mapping *current = &code->current;
    errno = ESRCH;
    if (!code->copies_left)
        return false;
    code->copies_left--;
    const struct module_rules *file = address >= current->start && address < current->end
                                          ? modules_rules(code->process->modules, current->image)
                                          : NULL;
    if (file && module_code_copy(&file->code, to, address - current->start, bytes))
        return true;
    if (code->process->tasks.is_self)
        return memory_copy(to, address, bytes);
    /* The same page in memory would wait for the same server. */
    if (errno == ETIMEDOUT)
        return false;
    struct iovec local = {to, bytes}, remote = {(void *)address, bytes};
    long copied = code->tid ? KERNEL(process_vm_readv, code->tid, &local, 1, &remote, 1) : 0;
    errno = copied < 0 ? (int)-copied : ESRCH;
    return copied == (long)bytes;
}

static uint32_t resolve_in_memory(struct loaded_code *code, struct region first)
{
    uint8_t window[KIB];
    struct memory_reader reader = {.window = window, .window_bytes = sizeof window, .foreign = &code->memory};
    struct image image = {0};
    code->current = (struct mapping){0};
    if (!image_read(&image, &reader, first.start))
        return IMAGE_NONE;
    uint32_t module = process_module_at(code->process, first.start, &image);
    return module ? module
                  : code->process->modules->files->find(code->process, &image,
                                                        &(struct module_place){.region = first});
}

static uint32_t resolve(struct loaded_code *code, struct code_region *region)
{
    const struct module_files *files = code->process->modules->files;
    if (!region->first.path)
        return IMAGE_NONE;
    uint32_t module = region->is_alone ? IMAGE_NONE : resolve_in_memory(code, region->first);
    if (!module && files->find_in_file)
        module = files->find_in_file(code->process, &region->first, region->is_alone);
    /* A list may yet tell where it starts. */
    if (!module && region->is_alone)
        region->start = region->end;
    region->is_alone = false;
    return module;
}

static struct code_region *region_at(const struct loaded_code *code, uintptr_t address)
{
    size_t row = lower_bound(code->regions.rows, code->regions.count, code->regions.row_bytes, address + 1);
    struct code_region *region = row < code->regions.count ? table_row(&code->regions, (uint32_t)row) : NULL;
    return region && address >= region->start && address < region->end ? region : NULL;
}

static const struct image *find(struct address_space *space, uintptr_t address, struct mapping *mapping)
{
    struct loaded_code *code = code_of(space, offsetof(struct loaded_code, space));
    struct code_region *region = region_at(code, address);
    if (region && region->module == UNRESOLVED)
        region->last_module = region->module = resolve(code, region);
    const struct image *image =
        region && region->module ? &modules_get(code->process->modules, region->module)->image : NULL;
    if (!image || address - region->first.start >= image->size_bytes) {
        *mapping = (struct mapping){0};
        return NULL;
    }
    *mapping = code->current =
        (struct mapping){region->module, region->first.start, region->first.start + image->size_bytes};
    return image;
}

static struct fallback_rules *find_fallback(struct address_space *space, uint32_t module)
{
    struct module_rules *rules =
        modules_rules(code_of(space, offsetof(struct loaded_code, space))->process->modules, module);
    return rules && rules->fallback.find_row ? &rules->fallback : NULL;
}

void loaded_code_init(struct loaded_code *code, struct process *process)
{
    *code = (struct loaded_code){
        .space = {.find = find, .find_fallback = find_fallback, .foreign = &code->memory},
        .memory.copy = copy,
        .process = process,
        .regions = TABLE_OF(struct code_region),
    };
}

void loaded_code_deinit(struct loaded_code *code)
{
    TABLE_EACH (struct code_region, region, &code->regions)
        free((char *)region->first.path);
    table_deinit(&code->regions);
    code->regions = TABLE_OF(struct code_region);
}

struct listing {
    struct table *regions;
    struct region first;
    char path[PATH_MAX];
};

/* Code that a program has moved to huge pages is in no file, but still in its place. */
static void note_region(void *context, struct region region)
{
    struct listing *listing = context;
    bool is_vdso = region.path && strcmp(region.path, "[vdso]") == 0;
    if (is_vdso || (region.inode && region.path && region.inode != listing->first.inode &&
                    !region.file_offset && region.protection & PROT_READ)) {
        listing->first = region;
        snprintf(listing->path, sizeof listing->path, "%s", region.path);
    }
    struct code_region *row =
        region.protection & PROT_EXEC ? table_find_or_add(listing->regions, region.end) : NULL;
    if (!row || row->start)
        return;
    *row = (struct code_region){
        .end = region.end, .start = region.start, .first = listing->first, .module = UNRESOLVED};
    row->first.path = strdup(listing->path);
}

static uint32_t image_moves(const struct loaded_code *code)
{
    const struct shared *shared = code->process->view.shared;
    return shared ? LOAD_RELAXED(shared->image_moves) : 0;
}

/* A process that has just ended keeps what was known of it. */
static void list(struct loaded_code *code)
{
    char path[32];
    snprintf(path, sizeof path, "task/%d/maps", code->tid);
    struct table regions = TABLE_OF(struct code_region);
    uint64_t start_cpu_ns = clock_cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    code->image_moves = image_moves(code);
    maps_each_in(code->process->tasks.folder, path, note_region, &(struct listing){.regions = &regions});
    TABLE_EACH (struct code_region, region, &regions) {
        const struct code_region *old = region_at(code, region->start);
        region->last_module = old && old->first.start == region->first.start ? old->last_module : IMAGE_NONE;
    }
    if (regions.count) {
        loaded_code_deinit(code);
        table_sort(&regions);
        code->regions = regions;
    }
    code->listed_ns = clock_now_ns();
    code->listing_ns = clock_cpu_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns + 1;
}

static bool can_afford(const struct loaded_code *code, uint64_t parts)
{
    return clock_now_ns() - code->listed_ns >= code->listing_ns * parts;
}

/* The id may be the host's word, and the kernel would copy from any process's thread. */
void loaded_code_aim(struct loaded_code *code, pid_t tid)
{
    uint64_t now_ns = clock_now_ns();
    if (tid != code->tid || now_ns - code->checked_ns > TID_LIFE_NS) {
        code->tid = tasks_has(&code->process->tasks, tid) ? tid : 0;
        code->checked_ns = now_ns;
    }
    code->copies_left = MOST_COPIES;
    code->current = (struct mapping){0};
}

struct address_space *loaded_code_enter_as_known(struct loaded_code *code, pid_t tid)
{
    struct modules *modules = code->process->modules;
    if (!modules->rows && (modules->rows = aligned_alloc(_Alignof(struct row_cache), sizeof *modules->rows)))
        memset(modules->rows, 0, sizeof *modules->rows);
    code->space.rows = modules->rows;
    loaded_code_aim(code, tid);
    return code->space.rows ? &code->space : NULL;
}

struct address_space *loaded_code_enter(struct loaded_code *code, pid_t tid)
{
    struct address_space *space = loaded_code_enter_as_known(code, tid);
    if (can_afford(code, code->image_moves != image_moves(code) ? 1 : ROUTINE_LISTING_PARTS))
        list(code);
    return space;
}

static void add_copy(struct table *regions, const struct code_region *region)
{
    struct code_region *row = region->start < region->end ? table_find_or_add(regions, region->end) : NULL;
    if (!row || row->start)
        return;
    *row = *region;
    row->first.path = region->first.path ? strdup(region->first.path) : NULL;
}

static bool overlaps(const struct code_region *region, struct region other)
{
    return region->start < other.end && other.start < region->end;
}

/* Code that is generated at run time comes and goes too fast to be listed here. */
void loaded_code_add(struct loaded_code *code, struct region mapped)
{
    bool has_file = mapped.inode || module_is_vdso(mapped.path), is_change = has_file;
    TABLE_EACH (struct code_region, region, &code->regions)
        is_change |= overlaps(region, mapped) && region->module != IMAGE_NONE;
    if (!is_change)
        return;
    struct table regions = TABLE_OF(struct code_region);
    if (has_file)
        add_copy(&regions, &(struct code_region){.end = mapped.end,
                                                 .start = mapped.start,
                                                 .first = mapped,
                                                 .module = UNRESOLVED,
                                                 .is_alone = true});
    TABLE_EACH (struct code_region, region, &code->regions) {
        struct code_region below = *region, above = *region;
        below.end = MIN(below.end, mapped.start);
        above.start = MAX(above.start, mapped.end);
        add_copy(&regions, &below);
        add_copy(&regions, &above);
    }
    loaded_code_deinit(code);
    table_sort(&regions);
    code->regions = regions;
}

void loaded_code_inherit(struct loaded_code *code, const struct loaded_code *parents)
{
    code->space.landmarks = parents->space.landmarks;
    TABLE_EACH (struct code_region, region, &parents->regions)
        add_copy(&code->regions, region);
}

bool loaded_code_relist(struct loaded_code *code, uintptr_t unknown)
{
    if (region_at(code, unknown) || !can_afford(code, LISTING_PARTS))
        return false;
    list(code);
    return true;
}

void loaded_code_each_module(const struct loaded_code *code, module_visit *visit, void *context)
{
    TABLE_EACH (struct code_region, region, &code->regions)
        if (region->last_module)
            visit(context, region->last_module, region->first.start);
}

void loaded_code_forget_module(struct loaded_code *code, uint32_t module)
{
    TABLE_EACH (struct code_region, region, &code->regions) {
        if (region->last_module == module) {
            region->module = UNRESOLVED;
            region->last_module = IMAGE_NONE;
        }
    }
}
