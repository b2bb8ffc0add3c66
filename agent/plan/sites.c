#include "plan/sites.h"

#include <string.h>

#include "plan/exits.h"
#include "plan/padding.h"

#define BLOCK_BYTES 16
#define SHORT_JUMP_BYTES 2
#define WORD_BYTES 8
#define MOST_CANDIDATES 24

struct candidate {
    const struct step *step;
    uint8_t room_bytes;
    bool may_fault; /* in its stub, where a host's handler or a debugger would not know the address */
};

/* Those of one site, the most natural first. */
struct candidates {
    const struct part *part;
    const struct step *exit; /* that their stubs run to, or NULL */
    struct candidate items[MOST_CANDIDATES];
    unsigned count;
};

struct planning {
    struct body body;
    struct sites *sites;
    struct pad_list pads;
    uint32_t entry_end; /* of the entry's last point */
};

static struct traits traits_of(const struct part *part, const struct step *step)
{
    struct traits traits = machine_traits(step, part_bytes(part, step));
    traits.can_move &= !step->is_split;
    return traits;
}

/* A jump that cannot reach its target from the stub, or that must pass the exit hook on its way there, goes
 * to one that is added. */
static bool write_last(struct plan_point *point, const struct step *step, const uint8_t *bytes, bool is_exit)
{
    bool goes_on = step_goes_on(step);
    bool is_relayed = step_is_direct_jump(step) && ((is_exit && goes_on) || !machine_is_far(step, bytes));
    if (is_exit && !goes_on)
        point->exit_hook_at = point->code_bytes;
    if (is_relayed ? !machine_copy_skipping(point, step, bytes, goes_on ? MACHINE_JUMP_BYTES : 0)
                   : !machine_copy(point, step, bytes))
        return false;
    point->copied_bytes = point->code_bytes;
    if (goes_on && !machine_add_jump(point, step_end(step)))
        return false;
    if (is_exit && goes_on)
        point->exit_hook_at = point->code_bytes;
    return !is_relayed || machine_add_jump(point, step->target);
}

static bool write_stub(const struct part *part, const struct step *first, const struct step *exit,
                       struct plan_point *point)
{
    const struct step *last = exit ? exit : first;
    memset(point, 0, sizeof *point);
    point->offset = first->offset;
    point->exit_hook_at = PLAN_NO_HOOK;
    point->is_tail_call = exit && exit->flow != FLOW_RETURN;
    for (const struct step *step = first; step < last; step++)
        if (!machine_copy(point, step, part_bytes(part, step)))
            return false;
    return write_last(point, last, part_bytes(part, last), exit) &&
           point->copied_bytes <= PLAN_ORIGINAL_BYTES;
}

static unsigned usable_bytes(const struct candidate *candidate)
{
    return MIN(candidate->room_bytes, BLOCK_BYTES - candidate->step->offset % BLOCK_BYTES);
}

/* Whether it works in any process. */
static bool is_sure(const struct candidate *candidate)
{
    return usable_bytes(candidate) >= MACHINE_JUMP_BYTES;
}

static bool has_best(const struct candidates *candidates)
{
    const struct candidate *last = &candidates->items[MAX(candidates->count, 1) - 1];
    return candidates->count == MOST_CANDIDATES || (candidates->count && is_sure(last) && !last->may_fault);
}

/* Returns false if no stub can hold what it would have to. */
static bool add_candidate(struct planning *planning, struct candidates *candidates, const struct step *step,
                          bool may_fault)
{
    struct plan_point point;
    if (!write_stub(candidates->part, step, candidates->exit, &point))
        return false;
    uint32_t room_bytes = step->length;
    if (!step_goes_on(step) && room_bytes < MACHINE_JUMP_BYTES)
        room_bytes += padding_after(&planning->body, candidates->part, step);
    candidates->items[candidates->count++] =
        (struct candidate){step, (uint8_t)MIN(room_bytes, BLOCK_BYTES), may_fault};
    return true;
}

static const struct candidate *find_sure(const struct candidates *candidates)
{
    const struct candidate *found = NULL;
    for (const struct candidate *at = candidates->items; at < candidates->items + candidates->count; at++)
        if (is_sure(at) && (!found || (found->may_fault && !at->may_fault)))
            found = at;
    return found;
}

/* Leaves one that is sure to work; or else those with the most room, which have the most ways to. */
static void narrow(struct candidates *candidates)
{
    const struct candidate *sure = find_sure(candidates);
    struct candidate *items = candidates->items;
    if (sure) {
        *items = *sure;
        candidates->count = 1;
    }
    for (unsigned i = 1; i < candidates->count; i++) {
        struct candidate moved = items[i];
        unsigned at = i;
        for (; at > 0 && usable_bytes(&items[at - 1]) < usable_bytes(&moved); at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
    candidates->count = MIN(candidates->count, PLAN_MOST_POINTS);
}

/* Returns whether any of them can reach one. */
static bool find_pads(struct planning *planning, const struct candidates *candidates)
{
    unsigned count = 0;
    for (const struct candidate *at = candidates->items; at < candidates->items + candidates->count; at++)
        if (count < 4 && !is_sure(at) && usable_bytes(at) >= SHORT_JUMP_BYTES)
            count += padding_find_pads(&planning->body, at->step->offset, &planning->pads);
    return count;
}

static bool add_site(struct planning *planning, const struct candidates *candidates)
{
    struct sites *sites = planning->sites;
    if (!candidates->count || sites->count == PLAN_MOST_SITES)
        return false;
    for (const struct candidate *at = candidates->items; at < candidates->items + candidates->count; at++) {
        struct plan_point *point = ARRAY_ADD(sites->points);
        write_stub(candidates->part, at->step, candidates->exit, point);
        point->site = (uint8_t)sites->count;
        point->room_bytes = at->room_bytes;
        object_peek(planning->body.object, point->offset, point->original,
                    MAX(point->copied_bytes, PLAN_JUMP_BYTES));
        if (!sites->count) {
            point->pushed_words = (uint8_t)(at->step->depth / WORD_BYTES);
            planning->entry_end = MAX(planning->entry_end, step_end(at->step));
        }
    }
    sites->count++;
    return true;
}

/* Whether the entry's point may come after this instruction. If the function's targets are not all known,
 * only a prologue is trusted to have none. */
static bool can_pass(const struct body *body, const struct step *step, struct traits traits, uint32_t kept)
{
    bool pushes = step->stack == STACK_GROWS && step->amount > 0 && step->amount % WORD_BYTES == 0 &&
                  step->depth + step->amount <= UINT8_MAX * WORD_BYTES;
    bool is_prologue = pushes || step->stack == STACK_TO_FP;
    return step->flow == FLOW_ON && step != part_last(body->parts) && !step[1].is_target &&
           traits.can_precede && !(traits.written_registers & kept) &&
           (is_prologue || (step->stack == STACK_KEPT && (!body->is_open || !traits.can_move)));
}

/* Lists those before `end`. */
static void list_entries(struct planning *planning, struct candidates *candidates, const struct step *end,
                         uint32_t kept_registers)
{
    for (const struct step *step = candidates->part->steps.items; step < end && !has_best(candidates);
         step++) {
        struct traits traits = traits_of(candidates->part, step);
        if (traits.can_move && !add_candidate(planning, candidates, step, traits.may_fault))
            break;
        if (!can_pass(&planning->body, step, traits, kept_registers))
            break;
    }
    narrow(candidates);
}

/* The exit that the entry runs straight into, or NULL. */
static const struct step *find_first_exit(const struct body *body)
{
    const struct step *step = body->parts->steps.items;
    while (step->flow == FLOW_ON && step != part_last(body->parts) && !step[1].is_target)
        step++;
    return step->is_exit && !body->is_unclear ? step : NULL;
}

static bool can_move_exit(const struct part *part, const struct step *exit)
{
    struct traits traits = traits_of(part, exit);
    return traits.can_move && !traits.reads_below_stack;
}

/* Whether one stub could hold all that follows the first instruction that can move. */
static bool is_tiny(const struct body *body, const struct step *exit)
{
    const struct part *part = body->parts;
    const struct step *step = part->steps.items;
    if (exit->flow == FLOW_BRANCH || body->is_open || exit - step > PLAN_ORIGINAL_BYTES)
        return false;
    while (step < exit && !traits_of(part, step).can_move)
        step++;
    while (step < exit && traits_of(part, step).can_move)
        step++;
    return step == exit && can_move_exit(part, exit);
}

/* Returns whether it holds the exit too. */
static bool plan_entry(struct planning *planning, uint32_t kept_registers)
{
    const struct part *part = planning->body.parts;
    const struct step *first = part->steps.items, *exit = find_first_exit(&planning->body);
    struct candidates candidates = {.part = part, .exit = exit};
    if (exit && is_tiny(&planning->body, exit))
        list_entries(planning, &candidates, exit + 1, kept_registers);
    if (!candidates.count) {
        candidates.exit = NULL;
        list_entries(planning, &candidates, exit ? exit : part_last(part) + 1, kept_registers);
        /* The exit needs points of its own, and they must come later. */
        if (exit && !find_sure(&candidates) && candidates.count > 1) {
            candidates.count = 0;
            list_entries(planning, &candidates, exit - (exit - first) / 2, kept_registers);
        }
    }
    if (!candidates.count)
        list_entries(planning, &candidates, part_last(part) + 1, kept_registers);
    find_pads(planning, &candidates);
    return add_site(planning, &candidates) && candidates.exit;
}

/* Whether an exit's stub may start at the instruction before this one. It never copies a store, which may
 * commit a restartable sequence, and so must be made where the kernel expects it. */
static bool can_go_back(const struct planning *planning, const struct part *part, const struct step *step,
                        bool crosses_branches)
{
    if (step == part->steps.items || step->is_target || planning->body.is_open)
        return false;
    const struct step *before = step - 1;
    if (part == planning->body.parts && before->offset < planning->entry_end)
        return false;
    bool can_cross = crosses_branches && before->flow == FLOW_BRANCH && !before->is_exit;
    if (before->flow != FLOW_ON && !can_cross)
        return false;
    struct traits traits = traits_of(part, before);
    return traits.can_move && !traits.stores_off_stack;
}

static void list_exits(struct planning *planning, struct candidates *candidates, bool crosses_branches)
{
    bool may_fault = false;
    candidates->count = 0;
    for (const struct step *step = candidates->exit;; step--) {
        may_fault |= traits_of(candidates->part, step).may_fault;
        if (!add_candidate(planning, candidates, step, may_fault) || has_best(candidates) ||
            !can_go_back(planning, candidates->part, step, crosses_branches))
            break;
    }
    narrow(candidates);
}

/* A stub that starts before a branch is also run by calls that are not yet leaving, so that comes last. */
static bool plan_exit(struct planning *planning, const struct part *part, const struct step *exit)
{
    struct candidates candidates = {.part = part, .exit = exit};
    if (!can_move_exit(part, exit) || (part == planning->body.parts && exit->offset < planning->entry_end))
        return false;
    list_exits(planning, &candidates, false);
    if (!find_sure(&candidates) && !find_pads(planning, &candidates)) {
        list_exits(planning, &candidates, true);
        find_pads(planning, &candidates);
    }
    return add_site(planning, &candidates);
}

static bool plan_exits(struct planning *planning)
{
    if (planning->body.is_unclear)
        return false;
    BODY_EACH_PART (part, &planning->body)
        ARRAY_EACH (const struct step, step, part->steps)
            if (step->is_exit && !plan_exit(planning, part, step))
                return false;
    return true;
}

/* Such as endbr64, which has to stay. */
static bool is_looped_after_marker(const struct part *part)
{
    return part->steps.count > 1 && part->steps.items[0].flow == FLOW_ON && part->steps.items[1].is_target;
}

static enum refusal plan_all(struct planning *planning, uint32_t kept_registers)
{
    struct sites *sites = planning->sites;
    bool is_whole = plan_entry(planning, kept_registers);
    if (!sites->count)
        return is_looped_after_marker(planning->body.parts) ? REFUSAL_LOOP_AT_ENTRY : REFUSAL_NO_ROOM;
    size_t entry_points = sites->points.count, entry_pads = planning->pads.offsets.count;
    if (is_whole || plan_exits(planning))
        return REFUSAL_NONE;
    sites->count = 1;
    sites->points.count = entry_points;
    planning->pads.offsets.count = entry_pads;
    return REFUSAL_UNCLEAR_EXIT;
}

static enum refusal find_extent(struct object *object, struct sites_query query, struct extent *extent)
{
    if (frames_find(object, query.function, extent))
        return extent->start == query.function && frames_depth_at(object, query.function) == 0 ? REFUSAL_NONE
                                                                                               : REFUSAL_PART;
    *extent = (struct extent){query.function, query.function + query.symbol_bytes, 0};
    return query.symbol_bytes ? REFUSAL_NONE : REFUSAL_NO_BOUNDS;
}

static enum refusal plan_function(struct planning *planning, struct object *object, struct sites_query query)
{
    struct extent extent;
    enum refusal refusal = find_extent(object, query, &extent);
    refusal = refusal ? refusal : body_init(&planning->body, object, extent);
    if (!refusal && hooks_are_in(query.hooks, object, planning->body.parts))
        return REFUSAL_HAS_HOOKS;
    refusal = refusal ? refusal : exits_find(&planning->body);
    return refusal ? refusal : plan_all(planning, query.kept_registers);
}

void sites_refuse(struct sites *sites, enum refusal refusal)
{
    sites->points.count = sites->pads.count = sites->count = 0;
    sites->refusal = refusal;
}

void sites_find(struct object *object, struct sites_query query, struct sites *sites)
{
    struct planning planning = {.sites = sites};
    sites_refuse(sites, REFUSAL_NONE);
    sites->refusal = plan_function(&planning, object, query);
    ARRAY_EACH (const uint32_t, offset, planning.pads.offsets) {
        struct plan_pad *pad = memset(ARRAY_ADD(sites->pads), 0, sizeof *pad);
        pad->offset = *offset;
        object_peek(object, *offset, pad->original, sizeof pad->original);
    }
    scratch_free(planning.pads.offsets.items);
    body_deinit(&planning.body);
}
