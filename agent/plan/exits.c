#include "plan/exits.h"

#include "plan/tables.h"

/* Of instructions before a jump, to look at for an epilogue or for what made its pointer. */
#define LOOK_BACK 32
#define DEEPEST_BYTES (1 << 30)
/* On x86-64, which alone needs to know. At any other depth it is a register like the rest. */
#define FRAME_POINTER_DEPTH 8

/* Control arriving somewhere, with the depths of the stack and frame pointers. */
struct arrival {
    uint32_t offset;
    int32_t depth, fp_depth;
};

struct walk {
    struct body *body;
    ARRAY(struct arrival) sure;
    /* These may never happen, or not at that depth, so they wait until nothing else leads anywhere. */
    ARRAY(struct arrival) doubtful;
    bool has_taken_cases[2]; /* for jumps with a frame, and with none */
};

static int32_t deeper(int32_t depth, int32_t amount)
{
    int64_t sum = (int64_t)depth + amount;
    return sum > -DEEPEST_BYTES && sum < DEEPEST_BYTES ? (int32_t)sum : DEPTH_UNKNOWN;
}

static struct arrival after(const struct step *step, struct arrival now)
{
    now.offset = step_end(step);
    if (step->stack == STACK_GROWS)
        now.depth = deeper(now.depth, step->amount);
    else if (step->stack == STACK_FROM_FP)
        now.depth = deeper(now.fp_depth, step->amount);
    else if (step->stack == STACK_TO_FP)
        now.fp_depth = deeper(now.depth, step->amount);
    else if (step->stack == STACK_LOST)
        now.depth = DEPTH_UNKNOWN;
    return now;
}

/* The first of the instructions that run straight into this one. */
static const struct step *run_up_to(const struct part *part, const struct step *step)
{
    const struct step *first = step;
    while (first > part->steps.items && step - first < LOOK_BACK && first[-1].is_reached &&
           (first[-1].flow == FLOW_ON || first[-1].flow == FLOW_BRANCH))
        first--;
    return first;
}

static bool follows_epilogue(const struct part *part, const struct step *step)
{
    for (const struct step *first = run_up_to(part, step); step > first && !step->is_target; step--)
        if (step[-1].depth)
            return true;
    return false;
}

/* A function may have one switch before its prologue, and another after. */
static void take_cases(struct walk *walk, const struct step *jump, struct arrival now)
{
    struct body *body = walk->body;
    if (!body->cases.count)
        return;
    bool is_frameless = frames_depth_at(body->object, jump->offset) == 0;
    if (walk->has_taken_cases[is_frameless])
        return;
    walk->has_taken_cases[is_frameless] = true;
    ARRAY_EACH (const uint32_t, offset, body->cases)
        if ((frames_depth_at(body->object, *offset) == 0) == is_frameless)
            *ARRAY_ADD(walk->doubtful) = (struct arrival){*offset, now.depth, now.fp_depth};
}

static void run_from(struct walk *walk, struct arrival now)
{
    struct part *part = body_part_at(walk->body, now.offset);
    if (!part)
        return;
    for (struct step *step = part_step_over(part, now.offset); !step->is_reached; step++) {
        step->is_reached = true;
        step->depth = now.depth;
        step->has_frame_pointer = now.fp_depth == FRAME_POINTER_DEPTH;
        now = after(step, now);
        if (step->landing &&
            (step->flow == FLOW_CALL || step == part_last(part) || step[1].landing != step->landing))
            *ARRAY_ADD(walk->doubtful) = (struct arrival){step->landing, now.depth, now.fp_depth};
        if (step_is_direct_jump(step))
            *ARRAY_ADD(walk->sure) = (struct arrival){step->target, now.depth, now.fp_depth};
        if (step->flow == FLOW_POINTER_JUMP && (now.depth || !follows_epilogue(part, step)))
            take_cases(walk, step, now);
        if (!step_goes_on(step) || step == part_last(part))
            return;
        if (step->flow == FLOW_CALL && (step[1].is_target || step[1].is_filler)) {
            *ARRAY_ADD(walk->doubtful) = now;
            return;
        }
    }
}

static void walk_all(struct body *body)
{
    struct walk walk = {.body = body};
    run_from(&walk, (struct arrival){body->parts->extent.start, 0, DEPTH_UNKNOWN});
    for (size_t taken = 0; walk.sure.count || taken < walk.doubtful.count;)
        run_from(&walk, walk.sure.count ? walk.sure.items[--walk.sure.count] : walk.doubtful.items[taken++]);
    scratch_free(walk.sure.items);
    scratch_free(walk.doubtful.items);
}

/* Unwind rules that never show a frame say nothing. */
static bool has_left_frame(struct body *body, const struct part *part, const struct step *step)
{
    if (!step->depth)
        return true;
    if (frames_depth_at(body->object, step->offset) != 0)
        return false;
    for (const struct step *first = run_up_to(part, step); step > first; step--)
        if (frames_depth_at(body->object, step[-1].offset) != 0)
            return true;
    return false;
}

enum verdict {
    STAYS,
    LEAVES,
    UNCLEAR,
    LOOPS,
};

static enum verdict judge_direct_jump(struct body *body, const struct part *part, const struct step *jump)
{
    if (jump->target == body->parts->extent.start)
        return has_left_frame(body, part, jump) && follows_epilogue(part, jump) ? LEAVES : LOOPS;
    if (body_part_at(body, jump->target))
        return STAYS;
    if (has_left_frame(body, part, jump))
        return object_is_code(body->object, jump->target) ? LEAVES : UNCLEAR;
    /* That is where a compiler puts a case that cannot happen. */
    return jump->target == part->extent.end ? STAYS : UNCLEAR;
}

static enum verdict judge_pointer_jump(struct body *body, const struct part *part, const struct step *jump)
{
    enum verdict inside = body->cases.count ? STAYS : UNCLEAR;
    if (!has_left_frame(body, part, jump))
        return inside;
    enum pointer_jump kind = machine_judge_jump(run_up_to(part, jump), jump, part_bytes(part, jump));
    if (kind == POINTER_JUMP_SWITCH || (jump->reference && tables_leads_inside(body, jump->reference)))
        return inside;
    return kind == POINTER_JUMP_TAIL_CALL || !body->passes_labels || follows_epilogue(part, jump) ? LEAVES
                                                                                                  : UNCLEAR;
}

static enum verdict judge(struct body *body, const struct part *part, const struct step *step)
{
    switch ((enum flow)step->flow) {
    case FLOW_BRANCH:
        if (step == part_last(part) && !step->depth)
            return UNCLEAR;
        /* fall through */
    case FLOW_JUMP:
        return judge_direct_jump(body, part, step);
    case FLOW_POINTER_JUMP:
        return judge_pointer_jump(body, part, step);
    case FLOW_SLOT_JUMP:
    case FLOW_RETURN:
        return has_left_frame(body, part, step) ? LEAVES : UNCLEAR;
    case FLOW_ODD:
        return UNCLEAR;
    case FLOW_ON:
        /* It pops its return address, as vfork does, or runs on into the next function. */
        return !step->depth && ((step->stack == STACK_GROWS && step->amount < 0) || step == part_last(part))
                   ? UNCLEAR
                   : STAYS;
    default:
        return STAYS;
    }
}

/* Code that nothing was seen to lead to is dead, or is data, or is reached in some other way. */
static void check_strays(struct body *body, const struct part *part)
{
    ARRAY_EACH (const struct step, step, part->steps) {
        if (step->is_reached || step->is_filler || step->flow == FLOW_TRAP)
            continue;
        body->is_open = body->passes_labels = true;
        body->is_unclear |=
            step_is_direct_jump(step) ? !body_part_at(body, step->target) : !step_goes_on(step);
    }
}

/* A linker gives all its stubs one description, and a lone one would pass for a function. */
static bool is_linkers(struct body *body)
{
    uint32_t start = body->parts->extent.start;
    const char *const names[] = {".plt", ".plt.got"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        const Elf64_Shdr *section = sections_named(&body->object->sections, names[i]);
        if (section && object_offset_of(body->object, section->sh_addr) == start)
            return true;
    }
    return !part_last(body->parts)->is_reached && body->is_open && machine_stub_slot(body->object, start);
}

enum refusal exits_find(struct body *body)
{
    walk_all(body);
    BODY_EACH_PART (part, body)
        check_strays(body, part);
    if (is_linkers(body))
        return REFUSAL_PART;
    BODY_EACH_PART (part, body) {
        ARRAY_EACH (struct step, step, part->steps) {
            bool loops_unseen = step_is_direct_jump(step) && step->target == body->parts->extent.start;
            enum verdict verdict = step->is_reached ? judge(body, part, step) : loops_unseen ? LOOPS : STAYS;
            if (verdict == LOOPS || (verdict == UNCLEAR && loops_unseen))
                return REFUSAL_LOOP_AT_ENTRY;
            step->is_exit = verdict == LEAVES;
            body->is_unclear |= verdict == UNCLEAR;
        }
    }
    body->is_open |= body->is_unclear;
    return body->parts->steps.items->is_target ? REFUSAL_LOOP_AT_ENTRY : REFUSAL_NONE;
}
