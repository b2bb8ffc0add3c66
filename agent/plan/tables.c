#include "plan/tables.h"

#include <stdlib.h>

#define MOST_CASES (1 << 18)
/* A real entry may lead out of the function, for a case that cannot happen or that never comes back. */
#define MOST_STRANGERS 8

struct table_use {
    uint64_t start;
    bool is_by_jump; /* the jump itself reads it, so its entries get nowhere else */
};

static bool has_pointer_jump(struct body *body)
{
    BODY_EACH_PART (part, body)
        ARRAY_EACH (const struct step, step, part->steps)
            if (step->flow == FLOW_POINTER_JUMP)
                return true;
    return false;
}

static uint32_t read_entry(struct object *object, uint32_t start, uint32_t at, bool is_relative)
{
    uint32_t distance;
    if (!is_relative)
        return object_read_pointer(object, at);
    return object_read(object, at, &distance, sizeof distance) && distance ? start + distance : 0;
}

/* Returns whether it has found any case. A pointer to the function's entry is for calling it. */
static bool read_table(struct body *body, uint32_t start, uint64_t end, bool is_relative)
{
    size_t count = body->cases.count, entry_bytes = is_relative ? sizeof(int32_t) : sizeof(uint64_t);
    uint32_t last = 0, strangers = 0;
    for (uint64_t at = start; at < end && strangers <= MOST_STRANGERS; at += entry_bytes) {
        uint32_t target = read_entry(body->object, start, (uint32_t)at, is_relative);
        if (!object_is_code(body->object, target))
            break;
        if (target == last)
            continue;
        struct part *part = body_claim(body, last = target);
        if (!part || (!is_relative && target == body->parts->extent.start)) {
            strangers++;
        } else if (part_step_over(part, target)->offset != target) {
            break;
        } else if (body->cases.count == MOST_CASES) {
            return body->is_unclear = true;
        } else {
            *ARRAY_ADD(body->cases) = target;
        }
    }
    return body->cases.count > count;
}

static void read_tables(struct body *body, const struct part *part)
{
    ARRAY(struct table_use) uses = {0};
    ARRAY_EACH (const struct step, step, part->steps)
        if (step->reference && !step->loads_reference && !body_part_at(body, step->reference))
            *ARRAY_ADD(uses) = (struct table_use){step->reference, step->flow == FLOW_POINTER_JUMP};
    if (uses.count)
        qsort(uses.items, uses.count, sizeof *uses.items, compare_keys);
    for (size_t i = 0, next; i < uses.count; i = next) {
        uint32_t start = (uint32_t)uses.items[i].start;
        bool is_by_jumps = true;
        for (next = i; next < uses.count && uses.items[next].start == start; next++)
            is_by_jumps &= uses.items[next].is_by_jump;
        if (read_table(body, start, UINT32_MAX, false))
            body->passes_labels |= !is_by_jumps;
        else
            read_table(body, start, next < uses.count ? uses.items[next].start : UINT32_MAX, true);
    }
    scratch_free(uses.items);
}

/* Where tables are packed in many ways, but no instruction can be mistaken, any block that nothing else leads
 * to is a case. */
static void guess_cases(struct body *body, const struct part *part)
{
    uint8_t *is_led_to = scratch_resize(NULL, part->steps.count);
    for (size_t i = 0; i < part->steps.count; i++)
        is_led_to[i] = !i || (step_goes_on(&part->steps.items[i - 1]) &&
                              (is_led_to[i - 1] || !part->steps.items[i - 1].is_filler));
    ARRAY_EACH (const struct step, step, part->steps) {
        uint32_t target = step_is_direct_jump(step) ? step->target : 0;
        if (part_holds(part, target))
            is_led_to[part_step_over(part, target) - part->steps.items] = true;
        if (part_holds(part, step->landing))
            is_led_to[part_step_over(part, step->landing) - part->steps.items] = true;
    }
    for (size_t i = 1; i < part->steps.count; i++) {
        const struct step *step = &part->steps.items[i];
        if (step->is_filler) {
            is_led_to[i + (i + 1 < part->steps.count)] |= is_led_to[i];
        } else if (!is_led_to[i]) {
            *ARRAY_ADD(body->cases) = step->offset;
            body->is_open = body->passes_labels = true;
        }
    }
    scratch_free(is_led_to);
}

void tables_find_cases(struct body *body, const struct part *part)
{
    if (has_pointer_jump(body))
        (MACHINE_HAS_ONE_LENGTH ? guess_cases : read_tables)(body, part);
}

bool tables_leads_inside(struct body *body, uint32_t table)
{
    size_t count = body->cases.count;
    bool has_cases = read_table(body, table, UINT32_MAX, false);
    body->cases.count = count;
    return has_cases;
}
