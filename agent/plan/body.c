#include "plan/body.h"

#include <linux/rseq.h>

#include "plan/tables.h"

/* Reading what a tail call leads to takes time, and no part that starts with no frame is this large. */
#define LARGEST_FRAMELESS_PART_BYTES (32 * KIB)

enum kinship {
    KIN_NONE,
    KIN_PART,
    KIN_OWNER, /* what was taken for a function is a part of the other */
    KIN_UNCLEAR,
};

struct part *body_part_at(struct body *body, uint32_t offset)
{
    BODY_EACH_PART (part, body)
        if (part_holds(part, offset))
            return part;
    return NULL;
}

bool body_has_hidden_way_to(struct body *body, uint32_t offset)
{
    ARRAY_EACH (const uint32_t, known, body->cases)
        if (*known == offset)
            return true;
    BODY_EACH_PART (part, body)
        ARRAY_EACH (const struct step, step, part->steps)
            if (step->landing == offset)
                return true;
    return false;
}

/* A sequence begins by storing the address of its descriptor, which points back at it. */
bool body_may_restart(struct body *body)
{
    BODY_EACH_PART (part, body)
        ARRAY_EACH (const struct step, step, part->steps)
            if (step->reference && step->reference % _Alignof(struct rseq_cs) == 0 &&
                body_part_at(body, object_read_pointer(body->object,
                                                       step->reference + offsetof(struct rseq_cs, start_ip))))
                return true;
    return sections_named(&body->object->sections, "__rseq_cs");
}

static bool jumps_back(const struct body *body, const struct part *other)
{
    return part_jumps_to(other, body->parts->extent.start + 1, body->parts->extent.end);
}

/* A cold part that starts with no frame looks like a function, and the jump to it like a tail call. If it
 * never comes back, it may as well be one. A conditional exit costs time whether or not it is taken, so none
 * is made for code that can only abort or throw. */
static enum kinship kinship_of(struct body *body, const struct step *jump, struct part *other)
{
    const struct part *main = body->parts;
    uint32_t start = other->extent.start;
    if ((other->may_be_function = jump->flow == FLOW_BRANCH && !part_has_exit(other)))
        return KIN_PART;
    if (jump->target == start)
        return jumps_back(body, other) ? KIN_PART : KIN_NONE;
    if (part_jumps_to(main, start, start + 1))
        return jumps_back(body, other) || frames_depth_at(body->object, jump->target) ? KIN_PART : KIN_NONE;
    if (part_jumps_to(other, main->extent.start, main->extent.start + 1))
        return KIN_OWNER;
    return jumps_back(body, other) ? KIN_UNCLEAR : KIN_NONE;
}

/* Reads the code around an offset that no part holds. */
static bool read_other(struct body *body, uint32_t offset, bool *has_frame, struct part *other)
{
    struct extent extent;
    if (machine_stub_slot(body->object, offset) || !frames_find(body->object, offset, &extent))
        return false;
    *has_frame = frames_depth_at(body->object, extent.start) != 0;
    return (*has_frame || extent.end - extent.start <= LARGEST_FRAMELESS_PART_BYTES) &&
           part_init(other, body->object, extent);
}

static bool overlaps(struct body *body, struct extent extent)
{
    BODY_EACH_PART (part, body)
        if (part->extent.start < extent.end && extent.start < part->extent.end)
            return true;
    return false;
}

/* Takes the part, or frees it. */
static void settle(struct body *body, struct part *other, enum kinship kinship)
{
    if (kinship == KIN_PART && body->part_count < BODY_MOST_PARTS && !overlaps(body, other->extent)) {
        body->parts[body->part_count++] = *other;
        return;
    }
    body->is_unclear |= kinship != KIN_NONE;
    part_deinit(other);
}

/* Returns false if the function turns out to be a part of another. */
static bool follow_jumps(struct body *body, const struct part *part)
{
    uint32_t last_target = 0;
    ARRAY_EACH (const struct step, step, part->steps) {
        struct part other;
        bool has_frame;
        if (!step_is_direct_jump(step) || step->target == last_target || body_part_at(body, step->target) ||
            !read_other(body, last_target = step->target, &has_frame, &other))
            continue;
        enum kinship kinship = has_frame             ? KIN_PART
                               : part == body->parts ? kinship_of(body, step, &other)
                                                     : KIN_NONE;
        settle(body, &other, kinship);
        if (kinship == KIN_OWNER)
            return false;
    }
    return true;
}

static bool starts_block(const struct part *part, uint32_t offset)
{
    const struct step *step = part_step_over(part, offset);
    return step->offset == offset && (step == part->steps.items || step[-1].flow != FLOW_ON);
}

/* Reading past the end of a table gives offsets that may be anywhere, so only a jump back is proof. */
struct part *body_claim(struct body *body, uint32_t offset)
{
    struct extent extent;
    struct part other;
    bool has_frame;
    if (body_part_at(body, offset) || !frames_find(body->object, offset, &extent) ||
        (offset != extent.start && !frames_depth_at(body->object, extent.start)) ||
        !read_other(body, offset, &has_frame, &other))
        return body_part_at(body, offset);
    bool is_likely = has_frame && starts_block(&other, offset) && !part_jumps_to(&other, 0, extent.start) &&
                     !part_jumps_to(&other, extent.end, UINT32_MAX);
    settle(body, &other,
           jumps_back(body, &other)             ? KIN_PART
           : is_likely && part_has_exit(&other) ? KIN_UNCLEAR
                                                : KIN_NONE);
    return body_part_at(body, offset);
}

struct landings {
    struct body *body;
    struct part *part;
};

static void note_landing(void *context, uint32_t start, uint32_t end, uint32_t landing)
{
    struct landings *landings = context;
    struct part *part = landings->part;
    landings->body->is_unclear |= !body_claim(landings->body, landing);
    for (struct step *step = part_step_over(part, start); step <= part_last(part) && step->offset < end;
         step++)
        step->landing = landing;
}

/* Returns false if the offset is in the middle of an instruction. */
static bool mark(struct body *body, uint32_t offset)
{
    struct part *part = body_part_at(body, offset);
    if (!part)
        return true;
    struct step *step = part_step_over(part, offset);
    step->is_target = true;
    step->is_split |= step->offset != offset;
    return step->offset == offset ||
           (step->offset + 1 == offset && machine_can_split(part_bytes(part, step)));
}

/* A jump to the entry is for plan/exits.h to judge, and a call of it is recursion. */
static bool mark_targets(struct body *body, const struct part *part)
{
    uint32_t entry = body->parts->extent.start, landing = 0;
    ARRAY_EACH (const struct step, step, part->steps) {
        bool calls_inside = step->flow == FLOW_CALL && step->target != entry &&
                            part_holds(part, step->target) && step->target != part->extent.start;
        body->is_unclear |= calls_inside;
        if ((calls_inside || step_is_direct_jump(step)) && step->target != entry && !mark(body, step->target))
            return false;
        if (step->landing != landing && !mark(body, landing = step->landing))
            return false;
    }
    return true;
}

/* An address in the function that no table explains is of a label, or of data that would be taken for code.
 */
static void check_references(struct body *body, const struct part *part)
{
    ARRAY_EACH (const struct step, step, part->steps) {
        const struct part *inside = body_part_at(body, step->reference);
        if (!inside || (step->reference == inside->extent.start && !step->loads_reference))
            continue;
        const struct step *label = part_step_over(inside, step->reference);
        bool is_known = label->offset == step->reference && label->is_target;
        body->passes_labels = true;
        body->is_open |= !is_known;
        body->is_unclear |= step->loads_reference || (!is_known && !MACHINE_HAS_ONE_LENGTH);
    }
}

enum refusal body_init(struct body *body, struct object *object, struct extent extent)
{
    *body = (struct body){.object = object};
    if (!part_init(body->parts, object, extent))
        return REFUSAL_UNDECODABLE;
    body->part_count = 1;
    BODY_EACH_PART (part, body) {
        if (!follow_jumps(body, part))
            return REFUSAL_PART;
        body->is_unclear |=
            !frames_each_landing(object, part->extent, note_landing, &(struct landings){body, part});
        tables_find_cases(body, part);
    }
    BODY_EACH_PART (part, body)
        if (!mark_targets(body, part))
            return REFUSAL_UNDECODABLE;
    ARRAY_EACH (const uint32_t, offset, body->cases)
        mark(body, *offset);
    BODY_EACH_PART (part, body)
        check_references(body, part);
    return REFUSAL_NONE;
}

void body_deinit(struct body *body)
{
    BODY_EACH_PART (part, body)
        part_deinit(part);
    scratch_free(body->cases.items);
}
