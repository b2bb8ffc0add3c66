#include "sources/patch/patch.h"

#include "base/clock.h"
#include "base/fork_lock.h"
#include "base/warning.h"
#include "record/code.h"
#include "record/timing.h"
#include "sources/patch/code_writer.h"
#include "sources/patch/jumps.h"
#include "sources/patch/libraries.h"
#include "sources/patch/machine.h"
#include "sources/patch/page_copies.h"
#include "sources/patch/sleds.h"
#include "sources/patch/stale_frames.h"
#include "sources/patch/stubs.h"
#include "threads/chores.h"

/* Under the registry's lock. */
static struct {
    bool is_enabled, takes_plans;
    bool has_budget;
    bool waits_for_program, waits_for_libraries;
    bool is_active;
    bool is_behind;   /* some function has yet to be put at its level */
    bool is_confined; /* The governor's word cannot be followed, so only what it never drops is counted. */

    uint32_t followed_bytes; /* of the orders that are there */
    uint64_t turn_ns;        /* when the last of those was */

    /* Of the change that is under way. */
    uint64_t cpu_ns;
    uint32_t epoch; /* 0 unless some function has left LEVEL_PATHS */
} state;

static enum count_level level_for(const struct counted_function *function)
{
    if (!state.is_active || function->refusal ||
        (state.is_confined && state.has_budget && !function->is_pinned))
        return LEVEL_OFF;
    return function->is_untimed ? MIN(function->wanted_level, LEVEL_COUNT) : function->wanted_level;
}

static void give_flat_key(struct counted_function *function)
{
    static uint32_t keys;
    if (!function->flat.key)
        function->flat.key = flat_key(keys++);
}

static void set_level(struct counted_function *function, enum count_level level)
{
    if (LOAD_RELAXED(function->level) == LEVEL_PATHS) {
        state.epoch = state.epoch ? state.epoch : (atomic_fetch_or(&counted_functions.epoch, 1) | 1) + 1;
        STORE_RELAXED(function->unpatched_epoch, state.epoch);
    }
    if (level == LEVEL_COUNT || level == LEVEL_FLAT)
        give_flat_key(function);
    atomic_store(&function->burst, (LOAD_RELAXED(function->burst) | 1) + 1 + (level == LEVEL_FLAT));
    atomic_store(&function->level, level);
}

static unsigned sites_at(const struct counted_function *function, enum count_level level)
{
    return level == LEVEL_OFF ? 0 : level == LEVEL_COUNT ? 1 : function->site_count;
}

/* Exits go on before the entry, and off after it. */
static enum refusal switch_sites(const struct counted_function *function, enum count_level old,
                                 enum count_level new)
{
    unsigned from = sites_at(function, old), to = sites_at(function, new);
    enum refusal refusal = REFUSAL_NONE;
    for (unsigned done = 0; done < MAX(from, to) - MIN(from, to) && !(refusal && to > from); done++) {
        enum refusal own = (function->sleds ? sleds_switch : jumps_switch)(
            function, to > from ? to - 1 - done : to + done, to > from);
        refusal = MAX(refusal, own);
    }
    return refusal;
}

/* A stub's own code does not look at the level, and knows nothing of values. */
static bool choose_hooks(const struct counted_function *function, enum count_level level)
{
    return function->sleds || level == LEVEL_OFF ||
           jumps_use_inline(function, MAX(level, LEVEL_FLAT) == function->inline_level &&
                                          !LOAD_RELAXED(function->values));
}

static void update(struct counted_function *function)
{
    enum count_level old = LOAD_RELAXED(function->level), level = level_for(function);
    if (level != old)
        set_level(function, level);
    enum refusal refusal =
        choose_hooks(function, level) ? switch_sites(function, old, level) : REFUSAL_PROTECTED;
    if (refusal == REFUSAL_PROTECTED && function->sleds)
        warning_post(WARNING_PATCHES,
                     "XRay sleds stay as they are, because the program's code cannot be changed: %s",
                     strerrordesc_np(errno));
    if (refusal && level) {
        function->refusal = (uint8_t)refusal;
        set_level(function, level = LEVEL_OFF);
        switch_sites(function, LEVEL_PATHS, LEVEL_OFF);
    }
    function_show(function, state.cpu_ns, state.is_active && !level && function->refusal != REFUSAL_UNLOADED);
}

static void begin_change(void)
{
    state.cpu_ns = clock_cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
    libraries_catch_up();
}

static void end_change(void)
{
    code_close();
    uint32_t epoch = LOAD_RELAXED(counted_functions.epoch);
    if (state.is_active && epoch % 2) {
        atomic_store(&counted_functions.epoch, ++epoch);
        registry_request(REQUEST_REFRESH);
    }
    state.epoch = 0;
    if (!patches_now())
        return;
    STORE_RELAXED(patches_now()->copied_pages, page_copies_count());
    STORE_RELEASE(patches_now()->epoch, epoch);
}

/* A library is left as it is while the loader may be unloading it. Its hooks go by the level all the same. */
static bool may_change(const struct counted_function *function)
{
    return image_is_permanent(function->image) || !libraries_are_changing();
}

/* Returns whether all could be changed now. */
static bool update_all(void)
{
    bool is_done = true;
    begin_change();
    if (state.takes_plans && state.is_active)
        libraries_follow(true);
    FUNCTIONS_EACH (function) {
        if (level_for(function) == LOAD_RELAXED(function->level))
            continue;
        if (may_change(function))
            update(function);
        else
            is_done = false;
    }
    end_change();
    return is_done;
}

/* Its name is a site's id, so it is never freed. */
static const struct plan *keep_values(const struct counted_function *function, const struct plan *plan)
{
    const struct plan *last = LOAD_RELAXED(function->values);
    size_t bytes = (size_t)((const char *)plan_points(plan) - (const char *)plan), same = sizeof *plan;
    bool is_alike =
        last && last->value_count == plan->value_count && last->enumerator_count == plan->enumerator_count;
    while (is_alike && same < bytes && ((const char *)last)[same] == ((const char *)plan)[same])
        same++;
    if (!plan->value_count || (is_alike && same == bytes))
        return plan->value_count ? last : NULL;
    struct plan *copy = memory_budget_alloc(&private_pool, PRIORITY_DETAIL, bytes, 0);
    return copy ? copy_unseen(copy, plan, bytes) : NULL;
}

static const struct plan *plan_of(const struct order *order)
{
    return order->size_bytes > sizeof *order ? (const struct plan *)(order + 1) : NULL;
}

static struct counted_function *function_of(const struct order *order)
{
    if (!plan_of(order))
        return order->number < LOAD_RELAXED(counted_functions.count) ? function_at(order->number) : NULL;
    if (!libraries_can_patch(order->image))
        return NULL;
    struct counted_function *function =
        functions_find(LOAD_RELAXED(image_get(order->image)->start) + plan_of(order)->function);
    return function && function->refusal != REFUSAL_UNLOADED ? function : NULL;
}

static void add_function(const struct order *order)
{
    const struct plan *plan = plan_of(order);
    struct counted_function *function = function_of(order);
    if (function && (function->sleds || !plan->value_count || jumps_enter_as_planned(function, plan)))
        return;
    /* Its entry hook comes after some instruction that overwrites a value. */
    if (function) {
        function->refusal = REFUSAL_UNLOADED;
        update(function);
        jumps_give_way(function);
    }
    function = functions_add(order->image, LOAD_RELAXED(image_get(order->image)->start) + plan->function);
    if (!function)
        return;
    /* The static agent is part of the program. */
    if (patch_is_own_code(function->flat.id)) {
        function->refusal = REFUSAL_PART;
        return function_show(function, state.cpu_ns, false);
    }
    /* The governor keeps few of its own functions at LEVEL_PATHS, and none that is called often. */
    if (stubs_have_room_to_inline() && !plan->value_count)
        function->inline_level = order->is_pinned || !state.has_budget ? LEVEL_PATHS : LEVEL_FLAT;
    if (function->inline_level)
        give_flat_key(function);
    function->refusal = (uint8_t)jumps_build(function, plan);
    function_show(function, state.cpu_ns, false);
}

static void expect_order(const struct order *order)
{
    const struct counted_function *function = function_of(order);
    if (function && order->level != LOAD_RELAXED(function->level))
        code_expect_write(function->flat.id);
}

static void follow_order(const struct order *order)
{
    struct counted_function *function = function_of(order);
    if (!function)
        return;
    bool was_off = LOAD_RELAXED(function->level) == LEVEL_OFF;
    if (plan_of(order))
        STORE_RELEASE(function->values, keep_values(function, plan_of(order)));
    function->is_pinned |= order->is_pinned;
    function->wanted_level = function->is_pinned ? LEVEL_PATHS : MIN(order->level, LEVEL_PATHS);
    update(function);
    function_show(function, state.cpu_ns, was_off && order->is_late);
}

static const struct order *order_at(const struct shared_patches *patches, uint32_t offset)
{
    return (const struct order *)(patches->orders + offset);
}

/* Those of one turn. Every processor must see a stub before any can jump to it. */
static void follow_orders(struct shared_patches *patches, uint32_t bytes)
{
    uint64_t start_ns = clock_cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    uint32_t end = state.followed_bytes;
    code_drop_copies(LOAD_RELAXED(patches->shares_code));
    begin_change();
    for (bool is_last = false; end < bytes && !is_last; end += order_at(patches, end)->size_bytes) {
        const struct order *order = order_at(patches, end);
        if (plan_of(order) && libraries_can_patch(order->image))
            add_function(order);
        is_last = order->ends_turn && !LOAD_RELAXED(patches->is_hurried);
    }
    code_close();
    for (uint32_t at = state.followed_bytes; at < end; at += order_at(patches, at)->size_bytes)
        expect_order(order_at(patches, at));
    for (uint32_t at = state.followed_bytes; at < end; at += order_at(patches, at)->size_bytes)
        follow_order(order_at(patches, at));
    end_change();
    state.followed_bytes = end < bytes ? end : 0;
    state.turn_ns = clock_now_ns();
    atomic_fetch_add(&patches->patching_ns, clock_cpu_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    if (!state.followed_bytes)
        STORE_RELEASE(patches->order_bytes, 0);
}

static void cut_surges(void)
{
    begin_change();
    FUNCTIONS_EACH (function) {
        const struct shared_function *shown = function_shared(function);
        if (function->is_pinned || !function->wanted_level || !shown ||
            !allowance_is_spent(&shown->allowance))
            continue;
        function->wanted_level = LEVEL_OFF;
        update(function);
    }
    end_change();
}

/* Returns false if it has to be asked again. */
static bool do_chore(void)
{
    KEEP_ERRNO;
    struct shared_patches *patches = patches_now();
    if (!patches || state.is_confined || (patch_may_lose_memory && !state.is_active))
        return true;
    if ((state.takes_plans && libraries_are_changing()) || !fork_lock_try())
        return false;
    if (state.is_behind)
        state.is_behind = !update_all();
    libraries_show_new();
    if (READ_AND_ZERO(patches->has_surge) && state.has_budget)
        cut_surges();
    uint32_t bytes = LOAD_ACQUIRE(patches->order_bytes);
    if (bytes && (!state.followed_bytes || LOAD_RELAXED(patches->is_waiting) ||
                  LOAD_RELAXED(patches->is_hurried) || clock_now_ns() >= state.turn_ns + SHORTEST_TURN_NS))
        follow_orders(patches, bytes);
    fork_lock_leave();
    return !state.followed_bytes;
}

static void look_for_overwritten_sleds(void)
{
    FUNCTIONS_EACH (function) {
        if (!function->sleds || !LOAD_RELAXED(function->level) || !sleds_are_overwritten(function))
            continue;
        function->refusal = REFUSAL_CHANGED;
        function_show(function, state.cpu_ns, true);
        state.is_behind = true;
    }
}

static void set_flag(bool *flag, bool value)
{
    if (!state.is_enabled)
        return;
    fork_lock_enter();
    REGISTRY_LOCKED(section);
    *flag = value;
    state.is_behind = !update_all();
    fork_lock_leave();
}

static void start(void)
{
    set_flag(&state.is_active, true);
}

static void stop(void)
{
    set_flag(&state.is_active, false);
}

static void confine(bool is_confined)
{
    set_flag(&state.is_confined, is_confined);
}

static uintptr_t follow_jumps(uintptr_t pc)
{
    return stubs_follow(sleds_follow_route(pc));
}

static void prepare(void)
{
    static bool is_prepared;
    state.is_enabled = state.takes_plans || LOAD_RELAXED(counted_functions.count);
    if (!state.is_enabled || is_prepared)
        return;
    is_prepared = true;
    patch_own_code = code_of_agent();
    sled_trampolines_init();
    timing_use_vdso();
    recording.is_stale = stale_frames_include;
    recording.follow_stub = follow_jumps;
    own_address_space.leave_stub = stubs_leave_hook;
    chores_patch = do_chore;
    chores_check_patches = look_for_overwritten_sleds;
}

static void init(const struct settings *settings)
{
    state.has_budget = settings->budget_permyriad;
    state.takes_plans = settings_may_plan(settings);
    state.waits_for_libraries = settings->pins_bytes;
    state.waits_for_program =
        settings->counts_auto && patches_take_whole(image_get(IMAGE_PROGRAM), settings->budget_permyriad);
    if (settings->mode != MODE_SAMPLE)
        sleds_load();
    prepare();
}

static void share(struct shared *shared)
{
    struct shared_patches *patches = state.is_enabled ? pool_alloc(&shared_pool, sizeof *patches) : NULL;
    if (!patches || !(patches->orders = pool_alloc(&shared_pool, ORDERS_BYTES)))
        return;
    state.followed_bytes = 0;
    STORE_RELAXED(patches->epoch, LOAD_RELAXED(counted_functions.epoch));
    STORE_RELEASE(shared->patches, patches);
    FUNCTIONS_EACH (function)
        function_show(function, shared->reported_cpu_ns,
                      state.is_active && function->wanted_level && !LOAD_RELAXED(function->level));
    libraries_show_all();
    libraries_show_new();
}

static bool show_new_code(bool is_waiting)
{
    REGISTRY_LOCKED(section);
    if (!patches_now())
        return false;
    STORE_RELAXED(patches_now()->is_waiting, is_waiting);
    libraries_show_new();
    return true;
}

/* Returns whether there may be more. */
static bool take_orders(void)
{
    REGISTRY_LOCKED(section);
    return !do_chore() || LOAD_ACQUIRE(patches_now()->has_more_orders);
}

void patch_new_code(bool (*catch_up)(void))
{
    bool waits = state.waits_for_libraries || state.waits_for_program;
    state.waits_for_program = false;
    if (!waits || !show_new_code(true))
        return;
    while (catch_up() && take_orders())
        continue;
    show_new_code(false);
}

void patch_begin_lease(bool may_plan, uint32_t budget_permyriad)
{
    state.has_budget = budget_permyriad;
    state.takes_plans |= may_plan;
    state.is_active = may_plan;
    prepare();
    state.is_behind = state.is_enabled && !update_all();
}

void patch_withdraw(bool is_gap)
{
    state.is_active &= is_gap;
    FUNCTIONS_EACH (function)
        function->wanted_level = LEVEL_OFF;
    state.is_behind = state.is_enabled && !update_all();
    state.is_active = false;
    FUNCTIONS_EACH (function) {
        function->is_pinned = false;
        STORE_RELAXED(function->values, NULL);
    }
}

void patch_restore(void)
{
    if (!state.is_enabled || libraries_are_changing())
        return;
    libraries_catch_up();
    FUNCTIONS_EACH (function)
        if (!function->sleds && libraries_can_patch(function->image))
            jumps_restore_pads(function);
    code_close();
    libraries_follow(false);
}

const struct source patch_source = {
    .init = init,
    .share = share,
    .start = start,
    .stop = stop,
    .confine = confine,
    .before_end = look_for_overwritten_sleds,
    .thread.refresh = stale_frames_drop,
};
