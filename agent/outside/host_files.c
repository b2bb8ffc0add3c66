#include "outside/host_files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/warning.h"
#include "outside/closer.h"
#include "outside/errand.h"
#include "outside/exports.h"
#include "outside/host_planner.h"
#include "outside/member.h"
#include "outside/module_search.h"
#include "outside/name_cache.h"
#include "outside/remote_files.h"
#include "outside/symbol_reader.h"

#define VDSO_PATH "[vdso]"
#define MOST_EXPORTS_BYTES (64 * MIB) /* of all modules */
/* How often unused files are looked for, unless so many have come that it cannot wait. */
#define SWEEP_PERIOD_NS (500 * MILLISECOND_NS)
#define NEW_MODULES_PER_SWEEP 128
#define RETRY_NS (60 * SECOND_NS)

/* What is kept for a module, besides its `file`. */
struct holding {
    uint64_t module;
    int debug_file, exports; /* or -1 */
    size_t exports_bytes;
    uint64_t idle_since_ns;    /* when it was first seen to be loaded nowhere, or 0 */
    uint64_t retry_ns;         /* after its symbols could not be read */
    bool is_in_use;            /* it may have files, and processes know it */
    bool is_spoilt;            /* it is to be searched for again */
    bool is_loaded, is_needed; /* for a sweep */
};

static struct {
    struct table holdings; /* row i is module i + 1 */
    unsigned in_use_count, new_count;
    size_t exports_bytes;
    uint64_t sweep_due_ns;
    bool may_have_unused;
} kept = {.holdings.row_bytes = sizeof(struct holding)};

/* Returns NULL if there is no memory. */
static struct holding *holding_of(uint32_t number)
{
    while (kept.holdings.count < number) {
        struct holding *holding = table_find_or_add(&kept.holdings, kept.holdings.count + 1);
        if (!holding)
            return NULL;
        holding->debug_file = holding->exports = -1;
    }
    return number ? table_row(&kept.holdings, number - 1) : NULL;
}

/* By all of the image, so that one process's corrupt copy is not what its siblings are unwound with. */
static uint32_t number_of(struct modules *modules, const struct image *image)
{
    const uint64_t layout[] = {image->first_address, image->file_id,    image->size_bytes,
                               image->unwind_index,  image->code_start, image->fingerprint_file_offset,
                               image->has_build_id,  image->dynamic,    image->fingerprint_offset};
    uint64_t key = XXH3_64bits_withSeed(image->fingerprint, image->fingerprint_bytes,
                                        XXH3_64bits(layout, sizeof layout));
    uint32_t number = modules_find_or_add(modules, key, image);
    struct holding *holding = holding_of(number);
    if (!holding) {
        warning_post(WARNING_NAMES, "there are too many programs and libraries, so new ones have no names");
        return IMAGE_NONE;
    }
    kept.in_use_count += !holding->is_in_use;
    kept.new_count += !holding->is_in_use;
    holding->is_in_use = true;
    holding->idle_since_ns = 0;
    return number;
}

static char *path_of(int file)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0)
        return NULL;
    char *last_word = strrchr(path, ' ');
    if (last_word && strcmp(last_word, " (deleted)") == 0)
        *last_word = '\0';
    return strdup(path);
}

/* Whether the modules' files might take more than this part of the collector's descriptors. */
static bool are_more_than(unsigned parts)
{
    return kept.in_use_count > kernel_limit(RLIMIT_NOFILE) / parts;
}

static source_reader *reader_of(struct search_result found)
{
    return found.is_remote ? remote_files_read : NULL;
}

static void keep_one(int *place, int file)
{
    if (*place < 0)
        *place = file;
    else
        closer_take(file);
}

static void keep(struct module *module, struct holding *holding, struct search_result found)
{
    if (are_more_than(2)) {
        warning_post(WARNING_NAMES, "too many programs and libraries are in use at once, so some have no "
                                    "names. To name them, raise the hard limit of \"ulimit -n\"");
        closer_take(found.file);
        closer_take(found.debug_file);
        holding->is_spoilt = true;
        return;
    }
    if (module->file < 0 && found.file >= 0) {
        free(module->path);
        module->path = path_of(found.file);
        module->read = reader_of(found);
    }
    keep_one(&module->file, found.file);
    keep_one(&holding->debug_file, found.debug_file);
}

static void keep_exports(struct process *process, const struct module *module, struct holding *holding,
                         uintptr_t start)
{
    size_t bytes = MOST_EXPORTS_BYTES - kept.exports_bytes;
    if (module->file < 0 && holding->exports < 0 && !holding->is_spoilt &&
        (holding->exports = exports_copy(process, &module->image, start, &bytes)) >= 0)
        kept.exports_bytes += holding->exports_bytes = bytes;
}

/* What stands for the id of a file that cannot be opened. */
static uint64_t id_of_place(const struct process *process, const struct region *region)
{
    return XXH3_64bits_withSeed(region->path, strlen(region->path),
                                region->inode << 22 ^ process->tasks.pid) |
           1;
}

/* An image with neither a build id nor the id of its file is known only once the file has been found. */
static uint32_t search_for(struct process *process, struct image image, const struct module_place *place,
                           int offered)
{
    const struct member *member = process->owner;
    struct search_request request = {member->pid, process->tasks.folder, member->root, &image, place,
                                     offered};
    struct search_result found = {.file = -1, .debug_file = -1};
    symbol_reader_start();
    bool is_done = module_search(&request, &found);
    if (!image.has_build_id && !image.file_id)
        image.file_id = found.file >= 0 ? found.file_id : id_of_place(process, &place->region);
    uint32_t number = number_of(process->modules, &image);
    if (!number) {
        closer_take(found.file);
        closer_take(found.debug_file);
        return IMAGE_NONE;
    }

    struct module *module = modules_get(process->modules, number);
    struct holding *holding = holding_of(number);
    holding->is_spoilt = !is_done;
    keep(module, holding, found);
    keep_exports(process, module, holding, place->region.start);
    if (!module->path)
        module->path = strdup(place->region.path);
    if (!is_done)
        warning_post(WARNING_NAMES,
                     "the functions of %s have no names yet, because it could not be opened in time",
                     place->region.path);
    return number;
}

/* Takes the file that the host has offered, which may be -1. */
static uint32_t obtain(struct process *process, const struct image *image, const struct module_place *place,
                       int offered)
{
    bool has_no_file = module_is_vdso(place->region.path);
    uint32_t number = image->has_build_id || image->file_id || has_no_file
                          ? number_of(process->modules, image)
                          : IMAGE_NONE;
    struct module *module = number ? modules_get(process->modules, number) : NULL;
    kept.may_have_unused = true;
    if (!has_no_file && (!module || module->file < 0))
        return search_for(process, *image, place, offered);
    if (module && !module->path)
        module->path = strdup(has_no_file ? VDSO_PATH : place->region.path);
    closer_take(offered);
    return number;
}

static uint32_t find(struct process *process, const struct image *image, const struct module_place *place)
{
    return obtain(process, image, place, -1);
}

static uint32_t find_in_file(struct process *process, struct region *region, bool is_executable)
{
    const struct member *member = process->owner;
    struct module_place place = {.region = *region};
    struct search_request request = {member->pid, process->tasks.folder, member->root, NULL, &place, -1};
    struct search_result found = {.file = -1};
    bool is_vdso = module_is_vdso(region->path);
    if (!is_vdso && !module_search_mapped(&request, &found))
        return IMAGE_NONE;
    struct module_code code;
    struct image image = {0};
    struct elf_source source =
        is_vdso ? module_vdso() : (struct elf_source){.file = found.file, .read = reader_of(found)};
    bool is_read = module_code_init(&code, source) && module_code_read_image(&code, &image);
    if (found.is_remote)
        remote_files_forget();
    if (!is_read) {
        closer_take(found.file);
        return IMAGE_NONE;
    }
    image.file_id = image.has_build_id ? 0 : found.file_id;
    if (is_executable)
        place.region.start = region->start -= module_code_offset_of(&code, region->file_offset);
    return obtain(process, &image, &place, found.file);
}

void host_files_take(struct process *process, struct arrival *arrival)
{
    for (uint32_t i = 0; i < arrival->greeting.image_count; i++) {
        struct image image;
        char path[PATH_MAX];
        if (!process_read_image(process, arrival->greeting.images[i], &image, path))
            continue;
        struct module_place place = {arrival->greeting.images[i],
                                     {.start = LOAD_RELAXED(image.start), .path = path}};
        process_set_module(process, place.image, obtain(process, &image, &place, arrival->image_files[i]));
        arrival->image_files[i] = -1;
    }
}

static enum symbol_verdict look_up_in(int file, const struct image *image, struct symtab_query *queries,
                                      size_t count)
{
    return file < 0 ? SYMBOLS_ABSENT : symbol_reader_look_up(file, image, queries, count);
}

static enum symbol_verdict look_up_in_files(const struct module *module, const struct holding *holding,
                                            struct symtab_query *queries, size_t count)
{
    enum symbol_verdict verdict = look_up_in(holding->debug_file, NULL, queries, count);
    if (verdict != SYMBOLS_READ)
        verdict = look_up_in(module->file, &module->image, queries, count);
    if (verdict == SYMBOLS_READ)
        name_cache_add(module->number, queries, count);
    return verdict == SYMBOLS_ABSENT ? look_up_in(holding->exports, NULL, queries, count) : verdict;
}

static void look_for_download(const struct module *module, struct holding *holding)
{
    if (holding->is_in_use && holding->debug_file < 0 && !are_more_than(2) &&
        (holding->debug_file = module_search_downloaded(&module->image)) >= 0)
        name_cache_empty();
}

static void look_up(struct module *module, struct symtab_query *queries, size_t count)
{
    struct holding *holding = holding_of(module->number);
    kept.may_have_unused = true;
    if (module_is_vdso(module->path))
        return (void)symtab_lookup(module_vdso(), queries, count);
    look_for_download(module, holding);
    if (!(count = name_cache_answer(module->number, queries, count)) || clock_now_ns() < holding->retry_ns)
        return;
    enum symbol_verdict verdict = look_up_in_files(module, holding, queries, count);
    if (verdict == SYMBOLS_CHANGED) {
        holding->is_spoilt = true;
        warning_post(WARNING_NAMES,
                     "some functions of %s have no names, because the file has been overwritten",
                     module->path);
    } else if (verdict == SYMBOLS_FAILED) {
        holding->retry_ns = clock_now_ns() + RETRY_NS;
        warning_post(WARNING_NAMES,
                     "the functions of %s have no names, because its symbols could not be read",
                     module->path);
    }
}

const struct module_files host_files = {find, NULL, look_up, find_in_file, &host_planning};

static void note_if_loaded(void *process, uint32_t module, uintptr_t start)
{
    struct holding *holding = holding_of(module);
    const struct image *image = &modules_get(((struct process *)process)->modules, module)->image;
    holding->is_loaded = holding->is_loaded || !process_has_unloaded(process, image, start);
}

/* Samples that were taken before a library was unloaded may wait until the next harvest. */
static void note_if_unharvested(void *report, uint32_t module, uintptr_t start)
{
    (void)start;
    struct holding *holding = holding_of(module);
    holding->is_needed |= holding->idle_since_ns >= ((struct report *)report)->harvester.harvested_ns;
}

static void note_frames(const struct batch *batch)
{
    TABLE_EACH (struct batch_frame, frame, &batch->frames)
        if (frame->module)
            holding_of(frame->module)->is_needed = true;
}

/* Returns whether some module that is in use is loaded nowhere. */
static bool find_idle(const struct collector *collector, uint64_t now_ns)
{
    TABLE_EACH (struct holding, holding, &kept.holdings)
        holding->is_loaded = holding->is_needed = false;
    for (const struct report *report = collector->reports; report; report = report->next)
        process_each_module(report->process, note_if_loaded, report->process);
    bool has_idle = false;
    TABLE_EACH (struct holding, holding, &kept.holdings) {
        bool is_idle = holding->is_in_use && !holding->is_loaded;
        /* A child of fork may be about to greet the collector, and sends no files. */
        holding->is_needed = !is_idle || !holding->idle_since_ns;
        holding->idle_since_ns = !is_idle ? 0 : holding->idle_since_ns ? holding->idle_since_ns : now_ns;
        has_idle |= is_idle;
    }
    return has_idle;
}

static void release(struct collector *collector, struct module *module, struct holding *holding)
{
    for (const struct report *report = collector->reports; report; report = report->next)
        process_forget_module(report->process, module->number);
    closer_take(module->file);
    closer_take(holding->debug_file);
    closer_take(holding->exports);
    if (module->read == remote_files_read)
        remote_files_forget();
    module->file = -1;
    module->read = NULL;
    module_rules_destroy(module->rules);
    module->rules = NULL;
    kept.exports_bytes -= holding->exports_bytes;
    kept.in_use_count--;
    *holding = (struct holding){.module = holding->module, .debug_file = -1, .exports = -1};
}

static void sweep(struct collector *collector, uint64_t now_ns)
{
    if ((kept.may_have_unused = find_idle(collector, now_ns))) {
        for (struct report *report = collector->reports; report; report = report->next) {
            process_each_module(report->process, note_if_unharvested, report);
            note_frames(report->batch);
        }
        held_each_batch(collector, note_frames);
    }
    bool is_crowded = are_more_than(4);
    TABLE_EACH (struct holding, holding, &kept.holdings) {
        struct module *module = modules_get(&collector->modules, (uint32_t)holding->module);
        bool is_unused = holding->is_in_use && !holding->is_needed && (!module->is_pinned || is_crowded);
        if (is_unused || holding->is_spoilt)
            release(collector, module, holding);
    }
}

void host_files_release_unused(struct collector *collector)
{
    uint64_t now_ns = clock_now_ns();
    if (kept.may_have_unused && (now_ns >= kept.sweep_due_ns || kept.new_count >= NEW_MODULES_PER_SWEEP)) {
        kept.sweep_due_ns = now_ns + SWEEP_PERIOD_NS;
        kept.new_count = 0;
        sweep(collector, now_ns);
    }
    errands_tidy();
    closer_flush();
}
