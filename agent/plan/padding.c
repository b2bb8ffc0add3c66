#include "plan/padding.h"

#define LONGEST_GAP_BYTES 256
#define LARGEST_NEIGHBOUR_BYTES (64 * KIB)
#define BLOCK_BYTES 16
#define SHORT_JUMP_BYTES 2

/* Nops that are there to be patched, or to be run, have no reason to end where they do. */
static bool is_for_alignment(uint32_t start, uint32_t end)
{
    return end - start < (end & -end);
}

/* Assemblers and linkers fill with long nops or with breakpoints. A row of short nops is the start of the
 * next function, as -fpatchable-function-entry makes it. */
static bool is_filling(struct object *object, uint32_t start, uint32_t end)
{
    struct part gap;
    if (end - start > LONGEST_GAP_BYTES || !is_for_alignment(start, end) ||
        !part_init(&gap, object, (struct extent){start, end, 0}))
        return false;
    unsigned others = 0, short_nops = 0;
    ARRAY_EACH (const struct step, step, gap.steps) {
        others += !step->is_filler;
        short_nops += step->flow == FLOW_ON && step->length == 1;
    }
    part_deinit(&gap);
    return !others && short_nops <= 1;
}

/* Hand-written code may run on through the padding, into the next function. */
static bool is_closed(const struct part *part, uint32_t next)
{
    const struct step *last = part_last(part);
    return last->flow != FLOW_ON && last->flow != FLOW_BRANCH && !part_jumps_to(part, part->extent.end, next);
}

static uint32_t gap_after(struct object *object, const struct part *part)
{
    uint32_t end = part->extent.end, next = frames_start(object, frames_rank(object, end - 1));
    return next > end && is_closed(part, next) && is_filling(object, end, next) ? next - end : 0;
}

uint32_t padding_after(struct body *body, const struct part *part, const struct step *step)
{
    if (MACHINE_HAS_ONE_LENGTH)
        return 0;
    if (step == part_last(part))
        return gap_after(body->object, part);
    if (body->is_open || step_goes_on(step) || step->is_filler)
        return 0;
    const struct step *last = step;
    while (last < part_last(part) && last[1].is_filler && !last[1].is_reached && !last[1].is_target)
        last++;
    return is_for_alignment(step_end(step), step_end(last)) ? step_end(last) - step_end(step) : 0;
}

struct search {
    uint32_t first, last; /* of the offsets that the jump can reach */
    struct gaps *gaps;
    struct pad_list *pads;
    unsigned count;
};

static void add_pad(struct search *search, uint32_t offset)
{
    if (offset < search->first || offset > search->last)
        return;
    search->count++;
    if (!search->pads)
        return;
    ARRAY_EACH (const uint32_t, known, search->pads->offsets)
        if (*known == offset)
            return;
    *ARRAY_ADD(search->pads->offsets) = offset;
}

/* They are laid from the end, so that every function that can reach this padding is given the same ones, and
 * the instruction before it keeps its room for as long as can be. */
static void add_pads(struct search *search, const struct step *before, uint32_t size_bytes)
{
    uint32_t start = step_end(before), end = start + size_bytes;
    bool may_need_room = !step_goes_on(before) && before->length < PLAN_JUMP_BYTES &&
                         (before->is_exit || !before->is_reached) &&
                         before->offset % BLOCK_BYTES + PLAN_JUMP_BYTES <= BLOCK_BYTES;
    if (may_need_room)
        start = before->offset + PLAN_JUMP_BYTES;
    while (end >= start + PLAN_JUMP_BYTES) {
        uint32_t in_block = (end - 1) % BLOCK_BYTES + 1;
        end -= MIN(in_block, PLAN_JUMP_BYTES);
        if (in_block >= PLAN_JUMP_BYTES)
            add_pad(search, end);
    }
}

static void search_part(struct search *search, struct body *body, const struct part *part)
{
    uint32_t from = search->first - MIN(search->first, BLOCK_BYTES);
    if (part->extent.end < from)
        return;
    for (const struct step *step = part_step_over(part, from);
         step <= part_last(part) && step->offset < search->last; step++)
        if (!step_goes_on(step) || step == part_last(part))
            add_pads(search, step, padding_after(body, part, step));
}

/* Only decoding it from its start tells what its last instruction is. */
static struct gap read_gap(struct object *object, uint32_t number)
{
    struct gap gap = {.number = number, .is_read = true};
    struct extent extent;
    struct part part;
    uint32_t next = frames_start(object, number + 1);
    if (!frames_get(object, number, &extent) || next < extent.end + PLAN_JUMP_BYTES ||
        extent.end - extent.start > LARGEST_NEIGHBOUR_BYTES || !is_filling(object, extent.end, next) ||
        !part_init(&part, object, extent))
        return gap;
    gap.before = *part_last(&part);
    gap.size_bytes = is_closed(&part, next) ? next - extent.end : 0;
    part_deinit(&part);
    return gap;
}

static void search_neighbour(struct search *search, struct object *object, uint32_t number)
{
    struct extent extent;
    struct gap *gap = &search->gaps->recent[number % ARRAY_LEN(search->gaps->recent)];
    if (!gap->is_read || gap->number != number) {
        if (!frames_get(object, number, &extent) || extent.end > search->last)
            return;
        *gap = read_gap(object, number);
    }
    if (gap->size_bytes)
        add_pads(search, &gap->before, gap->size_bytes);
}

unsigned padding_find_pads(struct body *body, struct gaps *gaps, uint32_t offset, struct pad_list *pads)
{
    uint32_t from = offset + SHORT_JUMP_BYTES;
    struct search search = {from - MIN(from, -INT8_MIN), from + INT8_MAX, gaps, pads, 0};
    BODY_EACH_PART (part, body)
        search_part(&search, body, part);
    uint32_t end = frames_rank(body->object, search.last);
    for (uint32_t number = MAX(frames_rank(body->object, search.first), 1) - 1; number < end; number++)
        if (!body_part_at(body, frames_start(body->object, number)))
            search_neighbour(&search, body->object, number);
    return search.count;
}
