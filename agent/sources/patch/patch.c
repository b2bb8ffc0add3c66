#include "sources/patch/patch.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fork_lock.h"
#include "base/maps.h"
#include "base/warning.h"

#define MAX_READ_ONLY_PARTS 64

static bool is_wanted(const struct sled_function *function, bool is_active)
{
    return is_active && !function->is_dropped && !function->is_foreign;
}

/* One of a function's sleds: where it is, and how it reads once patched. */
struct patch {
    uint8_t *code;
    enum sled_kind kind;
    uint8_t patched[SLED_BYTES];
};

/* Returns false for a sled that marks an event, which is not ours to patch. */
static bool patch_of(const struct sled_image *image, uint32_t number, unsigned index, struct patch *patch)
{
    const struct sled *sled = &sleds.functions[number].sleds[index];
    if (sled->kind >= SLED_KINDS)
        return false;
    patch->code = (uint8_t *)sled_address(sled);
    patch->kind = sled->kind;
    sled_encode(patch->patched, patch->kind, sled_address(sled), number, image->routes[sled->kind]);
    return true;
}

static bool has_our_body(const struct patch *patch)
{
    const size_t skipped = sizeof(sled_switch);
    return memcmp(patch->code + skipped, patch->patched + skipped, SLED_BYTES - skipped) == 0;
}

/* A switch that is neither ours nor the compiler's, as under a debugger's breakpoint, is left alone. */
static bool set_switch(const struct patch *patch, bool is_on)
{
    _Atomic sled_switch *place = (_Atomic sled_switch *)patch->code;
    sled_switch on, now = LOAD_RELAXED(*place);
    memcpy(&on, patch->patched, sizeof on);
    if (!sled_is_off(patch->kind, now) && !(now == on && has_our_body(patch)))
        return false;
    /* Written once: a thread may still be in a sled that has just been switched off. */
    if (is_on && !has_our_body(patch)) {
        memcpy(patch->code + sizeof on, patch->patched + sizeof on, SLED_BYTES - sizeof on);
        __builtin___clear_cache((char *)patch->code, (char *)patch->code + SLED_BYTES);
    }
    STORE_RELEASE(*place, is_on ? on : sled_off(patch->kind));
    __builtin___clear_cache((char *)patch->code, (char *)patch->code + sizeof on);
    return true;
}

/* Exits go on before the entry, and off after it. Returns whether every switch could be set. */
static bool set_switches(const struct sled_image *image, uint32_t number, bool is_on)
{
    unsigned count = sleds.functions[number].sled_count;
    for (unsigned i = 0; i < count; i++) {
        struct patch patch;
        if (patch_of(image, number, is_on ? count - 1 - i : i, &patch) && !set_switch(&patch, is_on) && is_on)
            return false;
    }
    return true;
}

static void mark_unpatched(struct sled_function *function, uint32_t epoch)
{
    STORE_RELAXED(function->unpatched_epoch, epoch);
    atomic_store(&function->is_patched, false);
    function->was_unpatched = true;
}

static void update_function(const struct sled_image *image, uint32_t number, bool is_on, uint32_t epoch)
{
    struct sled_function *function = &sleds.functions[number];
    if (is_on) {
        atomic_store(&function->is_patched, true);
        if (set_switches(image, number, true))
            return;
        function->is_foreign = true;
    }
    mark_unpatched(function, epoch);
    set_switches(image, number, false);
}

/* The parts of an image's code that cannot be written. The host may have changed that for some pages, and
 * they must end as it left them. */
struct read_only_code {
    uintptr_t start, end;
    struct region parts[MAX_READ_ONLY_PARTS];
    size_t count;
};

static void note_if_read_only(void *context, struct region region)
{
    struct read_only_code *read_only = context;
    region.start = MAX(region.start, read_only->start);
    region.end = MIN(region.end, read_only->end);
    if (region.start < region.end && !(region.protection & PROT_WRITE) &&
        read_only->count++ < MAX_READ_ONLY_PARTS)
        read_only->parts[read_only->count - 1] = region;
}

static bool protect(struct region part, int added)
{
    return mprotect((void *)part.start, part.end - part.start, part.protection | PROT_EXEC | added) == 0;
}

static void restore_protection(const struct read_only_code *read_only, size_t count)
{
    for (size_t i = 0; i < count; i++)
        protect(read_only->parts[i], PROT_NONE);
}

static bool make_writable(const struct sled_image *image, struct read_only_code *read_only)
{
    *read_only = (struct read_only_code){.start = image->code_start & ~((uintptr_t)getpagesize() - 1),
                                         .end = image->code_end};
    errno = ENOMEM;
    size_t done = 0;
    if (maps_each(note_if_read_only, read_only) && read_only->count <= MAX_READ_ONLY_PARTS) {
        while (done < read_only->count && protect(read_only->parts[done], PROT_READ | PROT_WRITE))
            done++;
        if (done == read_only->count)
            return true;
    }
    warning_post(WARNING_SLEDS,
                 "XRay sleds stay as they are, because the program's code cannot be changed: %s",
                 strerrordesc_np(errno));
    restore_protection(read_only, done);
    return false;
}

static void update_image(const struct sled_image *image, bool is_active, uint32_t epoch)
{
    struct read_only_code read_only;
    bool is_writable = false;
    for (uint32_t number = image->first; number < image->end; number++) {
        bool is_on = is_wanted(&sleds.functions[number], is_active);
        if (is_on == LOAD_RELAXED(sleds.functions[number].is_patched))
            continue;
        if (!is_writable && !(is_writable = make_writable(image, &read_only)))
            return;
        update_function(image, number, is_on, epoch);
    }
    if (is_writable)
        restore_protection(&read_only, read_only.count);
}

static void update_all(bool is_active)
{
    if (!sleds.image_count)
        return;
    uint32_t epoch = (atomic_fetch_or(&sleds.epoch, 1) | 1) + 1;
    /* A child must not inherit code that can be written. */
    fork_lock_enter();
    for (const struct sled_image *image = sleds.images; image < sleds.images + sleds.image_count; image++)
        update_image(image, is_active, epoch);
    fork_lock_leave();
    if (!is_active)
        return;
    atomic_store(&sleds.epoch, epoch);
    REGISTRY_EACH_RECORDER (recorder)
        recorder_request(recorder, REQUEST_REFRESH);
}

/* Whether some of a function's calls since the last harvest have not been counted. */
static bool take_gap(const struct sled_image *image, uint32_t number)
{
    struct sled_function *function = &sleds.functions[number];
    struct patch entry;
    if (LOAD_RELAXED(function->is_patched) && patch_of(image, number, 0, &entry) && !has_our_body(&entry))
        function->is_foreign = true;
    bool has_gap = function->was_unpatched || function->is_foreign;
    function->was_unpatched &= !LOAD_RELAXED(function->is_patched);
    return has_gap;
}

void patch_update(void)
{
    update_all(true);
}

static void stop(void)
{
    update_all(false);
}

static void init(const struct config *config)
{
    if (config->mode != MODE_SAMPLE)
        sleds_load();
    recording.is_stale = sleds.image_count ? stale_frames_include : NULL;
    recording.follow_stub = sleds.image_count ? sleds_follow_route : NULL;
}

static void collect(struct sink *sink, uint64_t elapsed_ns)
{
    for (uint32_t i = 0; i < sleds.image_count; i++)
        for (uint32_t number = sleds.images[i].first; number < sleds.images[i].end; number++)
            if (take_gap(&sleds.images[i], number) && sink->batch)
                sink->add_uncounted(sink->batch, sleds.functions[number].address, elapsed_ns);
}

const struct source patch_source = {.init = init,
                                    .start = patch_update,
                                    .stop = stop,
                                    .collect = collect,
                                    .thread.refresh = stale_frames_drop};
