#include "sources/patch/patch.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fork_lock.h"
#include "base/maps.h"
#include "base/warning.h"
#include "threads/chores.h"

#define MAX_READ_ONLY_PARTS 64

/* Under the registry's lock. */
static bool is_active, has_budget;
static bool is_confined; /* The governor's word cannot be followed, so only what it never drops is counted. */

static bool is_wanted(const struct sled_function *function)
{
    bool is_dropped = is_confined ? has_budget && !function->is_pinned : function->is_dropped;
    return is_active && !is_dropped && !function->is_foreign;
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

/* Returns a negative errno value, or 0. */
static int protect(struct region part, int added)
{
    return (int)KERNEL(mprotect, part.start, part.end - part.start, part.protection | PROT_EXEC | added);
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
    size_t done = 0;
    int error = maps_each(note_if_read_only, read_only);
    if (!error && read_only->count > MAX_READ_ONLY_PARTS)
        error = -ENOMEM;
    while (!error && done < read_only->count &&
           !(error = protect(read_only->parts[done], PROT_READ | PROT_WRITE)))
        done++;
    if (!error)
        return true;
    warning_post(WARNING_SLEDS,
                 "XRay sleds stay as they are, because the program's code cannot be changed: %s",
                 strerrordesc_np(-error));
    restore_protection(read_only, done);
    return false;
}

static void update_image(const struct sled_image *image, uint32_t epoch)
{
    static struct read_only_code read_only; /* to be off the stack */
    bool is_writable = false;
    for (uint32_t number = image->first; number < image->end; number++) {
        bool is_on = is_wanted(&sleds.functions[number]);
        if (is_on == LOAD_RELAXED(sleds.functions[number].is_patched))
            continue;
        if (!is_writable && !(is_writable = make_writable(image, &read_only)))
            return;
        update_function(image, number, is_on, epoch);
    }
    if (is_writable)
        restore_protection(&read_only, read_only.count);
}

static bool is_overwritten(const struct sled_image *image, uint32_t number)
{
    struct patch entry;
    return LOAD_RELAXED(sleds.functions[number].is_patched) && patch_of(image, number, 0, &entry) &&
           !has_our_body(&entry);
}

static struct shared_function *shared_functions(void)
{
    struct shared *shared = shared_now();
    return shared && LOAD_ACQUIRE(shared->function_count) ? shared->functions : NULL;
}

/* Tells the collector whose calls are not being counted. */
static void show_gaps(void)
{
    struct shared_function *shown = shared_functions();
    for (const struct sled_image *image = sleds.images; shown && image < sleds.images + sleds.image_count;
         image++) {
        for (uint32_t number = image->first; number < image->end; number++) {
            struct sled_function *function = &sleds.functions[number];
            function->is_foreign |= is_overwritten(image, number);
            bool is_uncounted = is_active && (function->is_foreign || !LOAD_RELAXED(function->is_patched));
            STORE_RELAXED(shown[number].unpatched_epoch, LOAD_RELAXED(function->unpatched_epoch));
            STORE_RELAXED(shown[number].is_uncounted, is_uncounted);
            if (is_uncounted)
                STORE_RELAXED(shown[number].has_gap, true);
        }
    }
    if (shown)
        STORE_RELEASE(shared_now()->sled_epoch, LOAD_RELAXED(sleds.epoch));
}

/* Under the registry's lock; and the fork lock, since a child must not inherit code that can be written. */
static void update_all(void)
{
    uint32_t epoch = (atomic_fetch_or(&sleds.epoch, 1) | 1) + 1;
    for (const struct sled_image *image = sleds.images; image < sleds.images + sleds.image_count; image++)
        update_image(image, epoch);
    if (is_active) {
        atomic_store(&sleds.epoch, epoch);
        registry_request(REQUEST_REFRESH);
    }
}

static bool obey_governor(void)
{
    const struct shared_function *shown = shared_functions();
    bool has_changes = false;
    for (uint32_t number = 0; shown && number < sleds.function_count; number++) {
        struct sled_function *function = &sleds.functions[number];
        function->is_dropped = LOAD_RELAXED(shown[number].is_dropped);
        has_changes |= is_wanted(function) != LOAD_RELAXED(function->is_patched);
    }
    if (has_changes && !fork_lock_try())
        return false;
    if (has_changes) {
        update_all();
        fork_lock_leave();
    }
    show_gaps();
    return true;
}

static void set_active(bool is_to_count)
{
    if (!sleds.image_count)
        return;
    fork_lock_enter();
    REGISTRY_LOCKED(section);
    is_active = is_to_count;
    update_all();
    show_gaps();
    fork_lock_leave();
}

static void start(void)
{
    set_active(true);
}

static void stop(void)
{
    set_active(false);
}

static void confine(bool is_to_rest)
{
    if (!sleds.image_count)
        return;
    fork_lock_enter();
    REGISTRY_LOCKED(section);
    is_confined = is_to_rest;
    update_all();
    show_gaps();
    fork_lock_leave();
}

static void init(const struct settings *settings)
{
    if (settings->mode != MODE_SAMPLE)
        sleds_load();
    if (!sleds.image_count)
        return;
    has_budget = settings->budget_permyriad;
    recording.is_stale = stale_frames_include;
    recording.follow_stub = sleds_follow_route;
    chores_patch = obey_governor;
}

static void share(struct shared *shared)
{
    uint32_t count = sleds.function_count;
    if (!count || !(shared->functions = pool_alloc(&shared_pool, count * sizeof *shared->functions)))
        return;
    for (uint32_t number = 0; number < count; number++) {
        const struct sled_function *function = &sleds.functions[number];
        shared->functions[number] = (struct shared_function){.address = function->address,
                                                             .is_pinned = function->is_pinned,
                                                             .is_dropped = function->is_dropped};
    }
    STORE_RELEASE(shared->function_count, count);
    show_gaps();
}

const struct source patch_source = {
    .init = init,
    .share = share,
    .start = start,
    .stop = stop,
    .confine = confine,
    .before_end = show_gaps,
    .thread.refresh = stale_frames_drop,
};
