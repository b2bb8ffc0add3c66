#include "plan/sites.h"

#include <string.h>

#include "plan/exits.h"
#include "plan/fragments.h"

#define BLOCK_BYTES 16
#define SHORT_JUMP_BYTES 2
#define WORD_BYTES 8
#define MOST_CANDIDATES 24
#define ENOUGH_PADS 4

struct candidate {
    const struct step *step;
    uint8_t room_bytes;
    bool may_fault; /* in its stub, where a host's handler or a debugger would not know the address */
};

/* Instructions that run straight to an exit, with no way in but the first. */
struct ending {
    const struct part *part;
    const struct step *first, *exit;
};

/* Those of one site, the most natural first. */
struct candidates {
    const struct part *part;
    const struct step *last; /* that their stubs run to, or NULL for an entry's that copy only themselves */
    struct ending ending;    /* if `last` is not the exit, but jumps to that */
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

static bool copy_up_to(struct plan_point *point, const struct part *part, const struct step *first,
                       const struct step *end)
{
    for (const struct step *step = first; step < end; step++)
        if (!machine_copy(point, step, part_bytes(part, step)))
            return false;
    return true;
}

/* The ending comes right after a jump to wherever else the jump or branch may lead. */
static bool write_jump_and_ending(struct plan_point *point, const struct candidates *candidates,
                                  const struct step *jump)
{
    const uint8_t *bytes = part_bytes(candidates->part, jump);
    struct ending ending = candidates->ending;
    bool goes_on = step_goes_on(jump), is_taken = jump->target == ending.first->offset;
    if (!is_taken ? !machine_copy_inverted(point, jump, bytes, MACHINE_JUMP_BYTES)
                  : (goes_on || !point->code_bytes) &&
                        !machine_copy_skipping(point, jump, bytes, goes_on ? MACHINE_JUMP_BYTES : 0))
        return false;
    uint8_t copied_bytes = point->code_bytes;
    if (goes_on && !machine_add_jump(point, is_taken ? step_end(jump) : jump->target))
        return false;
    point->ending = ending.first->offset;
    point->ending_at = point->code_bytes;
    bool fits = copy_up_to(point, ending.part, ending.first, ending.exit) &&
                write_last(point, ending.exit, part_bytes(ending.part, ending.exit), true);
    point->copied_bytes = copied_bytes;
    return fits;
}

static bool write_stub(const struct candidates *candidates, const struct step *first,
                       struct plan_point *point)
{
    const struct part *part = candidates->part;
    const struct step *last = candidates->last ? candidates->last : first;
    const struct step *exit = candidates->ending.exit ? candidates->ending.exit : candidates->last;
    memset(point, 0, sizeof *point);
    point->offset = first->offset;
    point->exit_hook_at = PLAN_NO_HOOK;
    point->is_tail_call = exit && exit->flow != FLOW_RETURN;
    if ((point->is_call = first->flow == FLOW_CALL)) {
        point->copied_bytes = first->length;
        return machine_add_jump(point, first->target);
    }
    return copy_up_to(point, part, first, last) &&
           (candidates->ending.exit ? write_jump_and_ending(point, candidates, last)
                                    : write_last(point, last, part_bytes(part, last), exit)) &&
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
    if (!write_stub(candidates, step, &point))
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

/* More room gives more ways. The bytes that an early point's jump keeps are not those of the next function.
 */
static bool is_better(const struct candidate *a, const struct candidate *b)
{
    if (usable_bytes(a) != usable_bytes(b))
        return usable_bytes(a) > usable_bytes(b);
    return a->may_fault != b->may_fault ? b->may_fault : a->step < b->step;
}

/* Leaves one that is sure to work, or else the best few. */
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
        for (; at > 0 && is_better(&moved, &items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
    candidates->count = MIN(candidates->count, PLAN_MOST_POINTS);
}

/* Returns whether any of them can reach one. */
static bool find_pads(struct planning *planning, const struct candidates *candidates, struct pad_list *pads)
{
    unsigned count = 0;
    for (const struct candidate *at = candidates->items; at < candidates->items + candidates->count; at++)
        if (count < ENOUGH_PADS && !is_sure(at) && usable_bytes(at) >= SHORT_JUMP_BYTES)
            count += padding_find_pads(&planning->body, &planning->sites->gaps, at->step->offset, pads);
    return count;
}

static bool has_pads(struct planning *planning, const struct candidates *candidates)
{
    return find_pads(planning, candidates, NULL);
}

static bool add_site(struct planning *planning, const struct candidates *candidates)
{
    struct sites *sites = planning->sites;
    if (!candidates->count || sites->count == PLAN_MOST_SITES)
        return false;
    for (const struct candidate *at = candidates->items; at < candidates->items + candidates->count; at++) {
        struct plan_point *point = ARRAY_ADD(sites->points);
        write_stub(candidates, at->step, point);
        point->site = (uint8_t)sites->count;
        point->room_bytes = at->room_bytes;
        object_peek(planning->body.object, point->offset, point->original,
                    MAX(point->copied_bytes, PLAN_LONGEST_JUMP_BYTES));
        if (!sites->count) {
            point->pushed_words = (uint8_t)(at->step->depth / WORD_BYTES + point->is_call);
            point->needs_flags = machine_needs_flags(planning->body.object, point->offset,
                                                     at->step != candidates->part->steps.items);
            planning->entry_end = MAX(planning->entry_end, step_end(at->step));
        }
    }
    find_pads(planning, candidates, &planning->pads);
    sites->count++;
    return true;
}

/* Whether the entry's point may come after this instruction. If the function's targets are not all known,
 * only a prologue is trusted to have none. */
static bool can_pass(const struct body *body, const struct step *step, struct traits traits, uint32_t kept)
{
    bool pushes = step->stack == STACK_GROWS && step->amount > 0 && step->amount % WORD_BYTES == 0 &&
                  step->depth + step->amount < UINT8_MAX * WORD_BYTES;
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
        bool redirects = traits.can_redirect && step->offset % BLOCK_BYTES + step->length <= BLOCK_BYTES;
        if ((traits.can_move || redirects) && !add_candidate(planning, candidates, step, traits.may_fault))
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
    struct candidates candidates = {.part = part, .last = exit};
    if (exit && is_tiny(&planning->body, exit))
        list_entries(planning, &candidates, exit + 1, kept_registers);
    if (!candidates.count) {
        candidates.last = NULL;
        list_entries(planning, &candidates, exit ? exit : part_last(part) + 1, kept_registers);
        /* The exit needs points of its own, and they must come later. */
        if (exit && !find_sure(&candidates) && candidates.count > 1) {
            candidates.count = 0;
            list_entries(planning, &candidates, exit - (exit - first) / 2, kept_registers);
        }
    }
    if (!candidates.count)
        list_entries(planning, &candidates, part_last(part) + 1, kept_registers);
    return add_site(planning, &candidates) && candidates.last;
}

static bool is_entrys(const struct planning *planning, const struct part *part, const struct step *step)
{
    return part == planning->body.parts && step->offset < planning->entry_end;
}

/* Whether an exit's stub may start at the instruction before this one. The store that commits a restartable
 * sequence must be made where the kernel expects it. */
static bool can_go_back(struct planning *planning, const struct part *part, const struct step *step,
                        bool crosses_branches)
{
    if (step == part->steps.items || planning->body.is_open || is_entrys(planning, part, step - 1))
        return false;
    const struct step *before = step - 1;
    bool can_cross = crosses_branches && before->flow == FLOW_BRANCH && !before->is_exit && !before->is_site;
    if (before->flow != FLOW_ON && !can_cross)
        return false;
    struct traits traits = traits_of(part, before);
    return traits.can_move && (!traits.stores_off_stack || !body_may_restart(&planning->body));
}

/* Lists those from `step` back to the start of its block. */
static void list_exits(struct planning *planning, struct candidates *candidates, const struct step *step,
                       bool crosses_branches)
{
    bool may_fault = false;
    candidates->count = 0;
    for (;; step--) {
        may_fault |= traits_of(candidates->part, step).may_fault;
        if (!add_candidate(planning, candidates, step, may_fault) || has_best(candidates) ||
            step->is_target || !can_go_back(planning, candidates->part, step, crosses_branches))
            break;
    }
    narrow(candidates);
}

static enum prospect prospect_of(struct planning *planning, const struct candidates *candidates)
{
    if (find_sure(candidates) || has_pads(planning, candidates))
        return PROSPECT_GOOD;
    enum prospect best = PROSPECT_NONE;
    for (const struct candidate *at = candidates->items; at < candidates->items + candidates->count; at++) {
        enum prospect own = machine_relay_prospect(planning->body.object, at->step->offset, usable_bytes(at),
                                                   candidates->part->extent.end);
        best = MAX(best, own);
    }
    return best;
}

/* A stub that starts before a branch is also run by calls that are not yet leaving. So it comes last, and in
 * a loop only if nothing else could work. */
static bool may_slow_branch(const struct part *part, const struct step *branch, enum prospect otherwise)
{
    for (const struct step *step = branch; otherwise != PROSPECT_NONE && step <= part_last(part); step++)
        if (step_is_direct_jump(step) && step->target >= part->extent.start && step->target <= branch->offset)
            return false;
    return true;
}

static void list_own_points(struct planning *planning, struct candidates *candidates)
{
    const struct part *part = candidates->part;
    const struct step *first = candidates->last;
    list_exits(planning, candidates, first, false);
    if (find_sure(candidates) || has_pads(planning, candidates))
        return;
    while (first > part->steps.items && first[-1].flow == FLOW_ON && !first->is_target)
        first--;
    if (first > part->steps.items && may_slow_branch(part, first - 1, prospect_of(planning, candidates)))
        list_exits(planning, candidates, candidates->last, true);
}

/* Returns false unless only direct jumps, and the instruction before it, can lead to the exit's block. */
static bool find_ending(struct planning *planning, const struct part *part, const struct step *exit,
                        struct ending *ending)
{
    const struct step *first = exit;
    while (!first->is_target && can_go_back(planning, part, first, false))
        first--;
    *ending = (struct ending){part, first, exit};
    bool follows_branch = first > part->steps.items && first[-1].flow == FLOW_BRANCH;
    return (first->is_target || follows_branch) && !first->is_split && exit->flow != FLOW_BRANCH &&
           !planning->body.is_open && !body_has_hidden_way_to(&planning->body, first->offset);
}

/* Lists the points for one way into an ending: by a jump or a branch, or else by running on from this step.
 */
static bool list_way_in(struct planning *planning, struct ending ending, const struct part *part,
                        const struct step *step, struct candidates *candidates)
{
    bool jumps = step_is_direct_jump(step);
    *candidates = (struct candidates){.part = part, .last = jumps ? step : ending.exit};
    if (jumps)
        candidates->ending = ending;
    if (jumps ? is_entrys(planning, part, step) || !traits_of(part, step).can_move || step->is_exit ||
                    (step_goes_on(step) && step->target == step_end(step))
              : !can_go_back(planning, part, step + 1, false))
        return false;
    list_exits(planning, candidates, step, false);
    return candidates->count;
}

static bool leads_to(const struct step *step, struct ending ending)
{
    return step->is_reached && ((step_is_direct_jump(step) && step->target == ending.first->offset) ||
                                (step_goes_on(step) && step_end(step) == ending.first->offset));
}

/* Small code often has many ways into an ending of a byte or two. Each of those can be a site instead. */
static void share_out_if_better(struct planning *planning, const struct part *part, struct step *exit)
{
    struct candidates candidates = {.part = part, .last = exit};
    struct ending ending;
    list_own_points(planning, &candidates);
    enum prospect own = prospect_of(planning, &candidates);
    if (own == PROSPECT_GOOD || !find_ending(planning, part, exit, &ending))
        return;
    BODY_EACH_PART (other, &planning->body)
        ARRAY_EACH (const struct step, step, other->steps)
            if (leads_to(step, ending) &&
                (step->is_site || (step->flow == FLOW_BRANCH && !may_slow_branch(other, step, own)) ||
                 !list_way_in(planning, ending, other, step, &candidates) ||
                 prospect_of(planning, &candidates) <= own))
                return;
    exit->is_site = true;
    BODY_EACH_PART (other, &planning->body)
        ARRAY_EACH (struct step, step, other->steps)
            step->is_site |= leads_to(step, ending);
}

static bool plan_exit(struct planning *planning, const struct part *part, const struct step *exit)
{
    struct candidates candidates = {.part = part, .last = exit};
    struct ending ending;
    if (!exit->is_site) {
        list_own_points(planning, &candidates);
        return add_site(planning, &candidates);
    }
    find_ending(planning, part, exit, &ending);
    BODY_EACH_PART (other, &planning->body)
        ARRAY_EACH (const struct step, step, other->steps)
            if (leads_to(step, ending) &&
                !(list_way_in(planning, ending, other, step, &candidates) && add_site(planning, &candidates)))
                return false;
    return true;
}

/* Which jumps are sites must be settled before any stub is let copy one. */
static bool plan_exits(struct planning *planning)
{
    unsigned count = 0;
    if (planning->body.is_unclear)
        return false;
    BODY_EACH_PART (part, &planning->body) {
        ARRAY_EACH (struct step, step, part->steps) {
            if (!step->is_exit)
                continue;
            if (++count == PLAN_MOST_SITES || !can_move_exit(part, step) || is_entrys(planning, part, step))
                return false;
            share_out_if_better(planning, part, step);
        }
    }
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
    memset(sites->parts, 0, sizeof sites->parts);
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
    for (unsigned i = 1; i < planning.body.part_count && sites->count; i++)
        if (!planning.body.parts[i].may_be_function)
            fragments_add_part(sites->parts, planning.body.parts[i].extent.start);
    if (sites->count)
        fragments_add_owned(object, query.function, sites->parts);
    scratch_free(planning.pads.offsets.items);
    body_deinit(&planning.body);
}
