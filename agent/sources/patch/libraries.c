#include "sources/patch/libraries.h"

#include "base/clock.h"
#include "elf/dynamic.h"
#include "sources/patch/code_mappings.h"
#include "sources/patch/code_writer.h"
#include "sources/patch/jumps.h"
#include "sources/patch/page_copies.h"
#include "sources/patch/stub_machine.h"
#include "threads/registry.h"

static struct counted_function *hook; /* NULL if the loader cannot be patched */
static bool is_following;
static atomic_bool has_missed_change, may_have_new;
static bool is_known[IMAGES_MAX];

/* A program that refers to _r_debug has a copy of it, which the loader does not keep up. */
static const struct r_debug_extended *loaders_state(void)
{
    for (const Elf64_Dyn *entry = _r_debug.r_map ? _r_debug.r_map->l_ld : NULL;
         entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
            return (const struct r_debug_extended *)entry->d_un.d_ptr;
    return (const struct r_debug_extended *)&_r_debug;
}

static const struct r_debug_extended *next_namespace(const struct r_debug_extended *state)
{
    return state->base.r_version >= 2 ? state->r_next : NULL;
}

bool libraries_are_changing(void)
{
    for (const struct r_debug_extended *state = loaders_state(); state; state = next_namespace(state))
        if (*(const volatile int *)&state->base.r_state != RT_CONSISTENT)
            return true;
    return false;
}

static void build_hook(void)
{
    struct {
        struct plan plan;
        struct plan_point point;
    } planned = {.plan = {.site_count = 1, .point_count = 1}};
    uintptr_t address = loaders_state()->base.r_brk;
    const struct segment *segment = images_find_segment(address);
    if (!segment || !stub_plan_empty_function((const uint8_t *)address,
                                              LOAD_RELAXED(image_get(segment->image)->start), &planned.point))
        return;
    hook = functions_add(segment->image, address);
    if (!hook)
        return;
    hook->refusal = REFUSAL_PART;
    function_show(hook, 0, false);
    if (jumps_build(hook, &planned.plan))
        hook = NULL;
    code_close();
}

static void forget_unloaded(void)
{
    for (uint32_t image = IMAGE_PROGRAM; image < images_end(); image++) {
        if (!is_known[image] || image_is_loaded(image))
            continue;
        is_known[image] = false;
        uintptr_t start = LOAD_RELAXED(image_get(image)->start), end = start + image_get(image)->size_bytes;
        code_mappings_forget(start, end);
        page_copies_forget(start, end);
        FUNCTIONS_EACH (function) {
            if (function->image != image || (function->refusal == REFUSAL_UNLOADED && !function->site_count))
                continue;
            jumps_forget(function);
            function->refusal = REFUSAL_UNLOADED;
            STORE_RELAXED(function->level, LEVEL_OFF);
            function_show(function, clock_cpu_ns(CLOCK_PROCESS_CPUTIME_ID), false);
        }
    }
}

/* While nobody listened, a library may have been unloaded and loaded again, and so have lost its pads. Those
 * are written anew whenever a function is switched on. */
void libraries_follow(bool is_on)
{
    static bool has_tried;
    if (is_on && !has_tried) {
        has_tried = true;
        build_hook();
    }
    if (!hook || is_on == is_following)
        return;
    hook->is_loaders = true;
    is_following = jumps_switch(hook, 0, is_on) ? is_following : is_on;
    code_close();
    STORE_RELAXED(may_have_new, true);
    if (is_following)
        forget_unloaded();
}

void libraries_catch_up(void)
{
    if (!libraries_are_changing() && READ_AND_ZERO(has_missed_change))
        forget_unloaded();
}

bool libraries_can_patch(uint32_t image)
{
    return image_is_permanent(image) || (image < IMAGES_MAX && is_following && is_known[image]);
}

static void show(uint32_t image)
{
    struct shared_patches *patches = patches_now();
    if (!patches)
        return;
    atomic_fetch_add(&patches->loads[image], 1);
    atomic_fetch_add(&patches->all_loads, 1);
}

/* The loader cannot take a library off its list meanwhile, since it would wait in its hook first. */
void libraries_show_new(void)
{
    if (!is_following || libraries_are_changing() || !READ_AND_ZERO(may_have_new))
        return;
    for (const struct r_debug_extended *state = loaders_state(); state; state = next_namespace(state)) {
        for (const struct link_map *library = state->base.r_map; library; library = library->l_next) {
            uint32_t image = images_find((uintptr_t)library->l_ld).image;
            /* One that has yet to be relocated cannot be found. */
            if (!link_map_at((uintptr_t)library->l_ld))
                STORE_RELAXED(may_have_new, true);
            if (image && !is_known[image] && !image_is_permanent(image)) {
                is_known[image] = true;
                show(image);
            }
        }
    }
}

void libraries_show_all(void)
{
    for (uint32_t image = IMAGE_PROGRAM; image < images_end(); image++)
        if (image_is_permanent(image) || is_known[image])
            show(image);
}

void libraries_hear_loader(void)
{
    /* A child of fork may have been given the lock by a thread that it does not have. */
    STORE_RELAXED(may_have_new, true);
    if (!this_process_is_current())
        return STORE_RELAXED(has_missed_change, true);
    REGISTRY_LOCKED(section);
    if (!libraries_are_changing())
        forget_unloaded();
    if (shared_now())
        atomic_fetch_or(&shared_now()->chores, CHORE_PATCHES);
}
