#include "unwind/walk.h"

#include "unwind/expression.h"

#define WORD sizeof(uintptr_t)
#define RECORD_BYTES (2 * WORD)
/* How far above the stack pointer a frame pointer may be believed, and searched for. */
#define LARGEST_FRAME_BYTES MIB
#define SEARCH_BYTES (64 * KIB)
#define ARGUMENTS_BYTES (8 * WORD) /* that a call may have pushed */
#define SEARCH_TRIES 8

static bool is_permanent(const struct walker *walker, uint32_t image)
{
    return image - 1 < walker->space->permanent_images;
}

static void walker_init(struct walker *walker)
{
    walker->mapping = (struct mapping){IMAGE_NONE, 0, 0};
    walker->code = (struct memory_reader){.window = walker->code_window,
                                          .window_bytes = sizeof walker->code_window,
                                          .foreign = walker->space->foreign};
    walker->cfi.reader = &walker->code;
}

/* Points the walker at the image that holds `address`. */
static bool enter_image(struct walker *walker, uintptr_t address)
{
    if (address >= walker->mapping.start && address < walker->mapping.end)
        return true;
    const struct image *image = walker->space->find(walker->space, address, &walker->mapping);
    if (!image)
        return false;
    uintptr_t start = walker->mapping.start;
    if (is_permanent(walker, walker->mapping.image))
        reader_reset(&walker->code, start + image->unwind_start, start + image->unwind_end);
    else
        reader_reset(&walker->code, 0, 0);
    walker->code_start = image->code_start;
    walker->fallback = walker->space->find_fallback
                           ? walker->space->find_fallback(walker->space, walker->mapping.image)
                           : NULL;
    walker->cfi.made = walker->fallback && !image->unwind_index ? &walker->fallback->index : NULL;
    walker->cfi.index = image->unwind_index || walker->cfi.made ? start + image->unwind_index : 0;
    return true;
}

static bool find_rules(struct walker *walker, uintptr_t address)
{
    return enter_image(walker, address) && cfi_find_rules(&walker->cfi, address);
}

/* Fills in a frame's location and row. */
static void look_up(struct walker *walker, struct machine_frame *frame)
{
    frame->row = (struct row){.kind = ROW_MISSING};
    frame->location = (struct location){IMAGE_NONE, 0, 0};
    if (!enter_image(walker, frame->address))
        return;
    uintptr_t start = walker->mapping.start, function;
    frame->location =
        (struct location){.image = walker->mapping.image, .pc = (uint32_t)(frame->address - start)};
    if (row_cache_find(walker->space->rows, &frame->location, &frame->row))
        return;

    bool has_rules = cfi_find_rules(&walker->cfi, frame->address);
    frame->row = has_rules ? row_from_rules(&walker->cfi) : (struct row){.kind = ROW_MISSING};
    function = walker->cfi.function;
    frame->location.function = function ? (uint32_t)(function - start) : walker->code_start;
    if (!has_rules && walker->fallback)
        frame->row =
            walker->fallback->find_row(walker->fallback, &frame->location, walker->now.pc == frame->address);
    /* A library that was unloaded under us seems to have no rules, and may come back. */
    if (has_rules || walker->fallback || is_permanent(walker, frame->location.image))
        row_cache_add(walker->space->rows, frame->location, frame->row);
}

static ALWAYS_INLINE bool read_word(struct walker *walker, uintptr_t address, uintptr_t *word)
{
    return reader_read(&walker->stack, address, word, WORD);
}

/* Moves to the caller, of whose registers little is known. */
static ALWAYS_INLINE void return_to(struct walker *walker, uintptr_t pc, uintptr_t sp)
{
    walker->now.known &= 1U << REGISTER_FP;
    registers_set(&walker->now, REGISTER_SP, sp);
    walker->now.pc = machine_plain_address(pc);
    walker->now.pc_is_exact = false;
    walker->may_have_lost_register = true;
}

static ALWAYS_INLINE bool step_by_row(struct walker *walker, struct row row)
{
    struct registers *now = &walker->now;
    uintptr_t sp = now->values[REGISTER_SP], fp = now->values[REGISTER_FP], pc = now->values[REGISTER_RETURN];
    uintptr_t cfa = (row.kind == ROW_FROM_SP ? sp : fp) + row.cfa_offset;
    if (!MACHINE_RECORD_TOPS_FRAME && walker->sp_is_guessed && row.fp_offset) {
        cfa = fp - (uintptr_t)row.fp_offset;
        walker->sp_is_guessed = false;
    }

    if (row.return_offset ? cfa <= sp || !read_word(walker, cfa + (uintptr_t)row.return_offset, &pc)
                          : !registers_has(now, REGISTER_RETURN))
        return false;
    if (row.fp_offset) {
        if (!read_word(walker, cfa + (uintptr_t)row.fp_offset, &fp))
            return false;
        registers_set(now, REGISTER_FP, fp);
    }
    return_to(walker, pc, cfa);
    return true;
}

static bool apply_rule(struct walker *walker, struct rule rule, unsigned number, uintptr_t cfa,
                       uintptr_t *value)
{
    switch (rule.kind) {
    case RULE_IN_REGISTER:
        number = (unsigned)rule.value;
        __attribute__((fallthrough));
    case RULE_SAME:
        *value = walker->now.values[number % REGISTERS];
        return registers_has(&walker->now, number);
    case RULE_AT_OFFSET:
    case RULE_IS_OFFSET:
        *value = cfa + (uintptr_t)rule.value;
        return rule.kind == RULE_IS_OFFSET || read_word(walker, *value, value);
    case RULE_AT_EXPRESSION:
    case RULE_IS_EXPRESSION:
        return expression_evaluate(cfi_expression(&walker->cfi, rule), &walker->now, &walker->stack, cfa,
                                   value) &&
               (rule.kind == RULE_IS_EXPRESSION || read_word(walker, *value, value));
    default:
        return false;
    }
}

static NOINLINE bool step_by_rules(struct walker *walker, uintptr_t address)
{
    const struct rules *rules = &walker->cfi.rules;
    struct registers *next = &walker->next;
    uintptr_t cfa, value;
    if (!find_rules(walker, address) || !apply_rule(walker, rules->cfa, 0, 0, &cfa))
        return false;
    if (rules->cfa.kind == RULE_IN_REGISTER)
        cfa += (uintptr_t)rules->cfa_offset;

    next->known = 0;
    for (unsigned number = 0; number < REGISTERS; number++)
        if (apply_rule(walker, rules->registers[number], number, cfa, &value))
            registers_set(next, number, value);
    if (rules->registers[REGISTER_SP].kind == RULE_SAME)
        registers_set(next, REGISTER_SP, cfa);
    if (!registers_has(next, REGISTER_SP) || !registers_has(next, REGISTER_RETURN))
        return false;
    next->pc = machine_plain_address(next->values[REGISTER_RETURN]);
    next->pc_is_exact = walker->cfi.is_signal_frame;
    next->known &= ~(1U << REGISTER_RETURN);
    walker->now = *next;
    return true;
}

/* Whether a word is the return address of a call in some image. `*target` is as the machine gives it. */
static bool is_return_address(struct walker *walker, uintptr_t word, uintptr_t *target)
{
    uintptr_t address = machine_plain_address(word);
    return enter_image(walker, address) && machine_follows_call(&walker->code, address, target);
}

/* Code with no rules: generated at run time, or written by hand. */
static NOINLINE bool step_by_guess(struct walker *walker, const struct machine_frame *frame)
{
    struct registers *now = &walker->now;
    if (machine_leave_signal(now, &walker->code, &walker->stack))
        return true;

    /* The innermost frame may have put nothing on the stack. */
    uintptr_t sp = frame->sp, fp = now->values[REGISTER_FP], pc = now->values[REGISTER_RETURN], target;
    bool has_pc =
        MACHINE_RECORD_TOPS_FRAME ? read_word(walker, sp, &pc) : registers_has(now, REGISTER_RETURN);
    bool has_record = registers_has(now, REGISTER_FP) && fp - sp < LARGEST_FRAME_BYTES && fp % WORD == 0;
    bool has_own_record = !MACHINE_RECORD_TOPS_FRAME && has_record && fp == sp;
    if (now->pc_is_exact && has_pc && !has_own_record && !walker->avoids_frameless &&
        is_return_address(walker, pc, &target) &&
        (!target || frame->address - target <= frame->location.pc - frame->location.function)) {
        walker->has_guessed_frameless = true;
        return_to(walker, pc, sp + (MACHINE_RECORD_TOPS_FRAME ? WORD : 0));
        return true;
    }

    uintptr_t callers_fp;
    if (!has_record || !read_word(walker, fp, &callers_fp) || !read_word(walker, fp + WORD, &pc) ||
        !machine_follows_call(&walker->code, machine_plain_address(pc), &target))
        return false;
    registers_set(now, REGISTER_FP, callers_fp);
    return_to(walker, pc, fp + RECORD_BYTES);
    walker->sp_is_guessed = true;
    return true;
}

/* On aarch64 it is Go that does this, whose frames lie just above their records. */
static NOINLINE bool step_to_other_stack(struct walker *walker)
{
    uintptr_t fp = walker->now.values[REGISTER_FP], callers_fp, pc;
    if (!registers_has(&walker->now, REGISTER_FP) || !read_word(walker, fp, &callers_fp) ||
        !read_word(walker, fp + WORD, &pc))
        return false;
    registers_set(&walker->now, REGISTER_FP, callers_fp);
    return_to(walker, pc, MACHINE_RECORD_TOPS_FRAME ? fp + RECORD_BYTES : callers_fp + WORD);
    return true;
}

static NOINLINE bool step_out_of_stub(struct walker *walker, struct machine_frame *frame)
{
    bool is_in_stub =
        !frame->location.image && walker->space->leave_stub && walker->space->leave_stub(&walker->now);
    frame->location = is_in_stub ? LOCATION_HOOK : frame->location;
    return is_in_stub;
}

static ALWAYS_INLINE bool step_out(struct walker *walker, struct machine_frame *frame)
{
    if (frame->row.kind == ROW_MISSING)
        return step_out_of_stub(walker, frame) || step_by_guess(walker, frame);
    if (frame->row.kind == ROW_SWITCHED)
        return step_to_other_stack(walker);
    if (frame->row.kind == ROW_COMPLEX || walker->follows_every_register)
        return step_by_rules(walker, frame->address);
    return (frame->row.kind == ROW_FROM_SP || registers_has(&walker->now, REGISTER_FP)) &&
           step_by_row(walker, frame->row);
}

static ALWAYS_INLINE bool is_to_stop(const struct walker *walker)
{
    uintptr_t sp = walker->now.values[REGISTER_SP];
    return walker->now.pc == walker->stop_return && sp > walker->stop_sp && sp <= walker->stop_end;
}

/* The loader's entry has no rules, and runs constructors from the very top of the stack. */
static ALWAYS_INLINE bool is_outermost(const struct walker *walker, const struct machine_frame *frame)
{
    const struct registers *now = &walker->now;
    return frame->row.kind == ROW_OUTERMOST ||
           (frame->row.kind == ROW_SWITCHED && registers_has(now, REGISTER_FP) &&
            !now->values[REGISTER_FP]) ||
           (frame->row.kind == ROW_MISSING &&
            walker->space->landmarks.main_stack_end - frame->sp + RECORD_BYTES <= 2 * RECORD_BYTES);
}

/* Whether the frame is only a return address into a file's code that has no rules. */
static bool is_bare_return(const struct walker *walker, const struct machine_frame *frame)
{
    return frame->row.kind == ROW_MISSING && frame->location.image && !walker->now.pc_is_exact;
}

/* For a last frame that has no caller to be found. */
static NOINLINE enum walk_end end_at(struct walker *walker, struct trace *trace)
{
    if (trace->depth == 1 || !is_bare_return(walker, &trace->frames[trace->depth - 1]) ||
        !machine_ends_fiber(&walker->code, walker->now.pc))
        return WALK_LOST;
    trace->depth--;
    return WALK_WHOLE;
}

/* Adds the frames from walker->now on. If it is lost, that is left at the last of them. */
static enum walk_end follow(struct walker *walker, const struct trace *last, struct trace *trace)
{
    const struct machine_frame *old = last->frames, *old_end = old ? old + last->depth : NULL;
    const struct registers *now = &walker->now;
    const struct landmarks *landmarks = &walker->space->landmarks;
    while (trace->depth < trace->capacity) {
        struct machine_frame *frame = &trace->frames[trace->depth++];
        uintptr_t address = now->pc - !now->pc_is_exact, sp = now->values[REGISTER_SP];
        while (old != old_end && old->sp < sp)
            old++;
        if (old != old_end && old->address == address && is_permanent(walker, old->location.image)) {
            *frame = *old;
        } else {
            frame->address = address;
            look_up(walker, frame);
        }
        frame->sp = sp;

        if (is_outermost(walker, frame))
            return WALK_WHOLE;
        if (!step_out(walker, frame))
            return end_at(walker, trace);
        if (!now->pc)
            return WALK_LOST;
        if (is_to_stop(walker))
            return WALK_STOPPED;
        if (now->pc == landmarks->context_start)
            return WALK_WHOLE;
    }
    return WALK_FULL;
}

/* The least room that a function's saved registers take below its frame record. */
static size_t saved_bytes(const struct rules *rules)
{
    int32_t lowest = 0;
    for (unsigned number = 0; number < REGISTERS; number++)
        if (rules->registers[number].kind == RULE_AT_OFFSET)
            lowest = MIN(lowest, rules->registers[number].value);
    return (size_t)MAX(-(int64_t)lowest - rules->cfa_offset, 0);
}

/* The kernel does not show a sleeping thread's frame pointer. If no inner frame has saved it, it is
 * looked for: first where the prologue puts it, and then anywhere, as after alloca. Old calls leave
 * frame records all over a stack, so the further a place is from the expected one, the better its
 * return address must fit. The walk from it must also reach the end. */
static enum walk_end search_for_fp(struct walker *walker, struct trace *trace)
{
    const unsigned depth = trace->depth;
    const struct machine_frame lost = trace->frames[depth - 1];
    if (!find_rules(walker, lost.address))
        return WALK_LOST;
    const uintptr_t function = walker->cfi.function, lowest = lost.sp + saved_bytes(&walker->cfi.rules);
    const uintptr_t expected = lowest + machine_locals_bytes(&walker->code, function, lost.address);

    unsigned tries = 0;
    for (size_t i = 0; i <= SEARCH_BYTES / WORD && tries < SEARCH_TRIES; i++) {
        uintptr_t fp = i ? lowest + (i - 1) * WORD : expected, word, target;
        if (!read_word(walker, fp + lost.row.cfa_offset + (uintptr_t)lost.row.return_offset, &word))
            break;
        /* A call to elsewhere may have ended in a tail call. */
        bool is_near = fp - expected + RECORD_BYTES <= ARGUMENTS_BYTES + RECORD_BYTES;
        if (!is_return_address(walker, word, &target) || !(target == function || (target ? !i : is_near)))
            continue;

        walker->now.known = 0;
        registers_set(&walker->now, REGISTER_FP, fp);
        return_to(walker, lost.address, lost.sp);
        walker->now.pc_is_exact = true;
        trace->depth = depth - 1;
        enum walk_end end = follow(walker, &(struct trace){0}, trace);
        if (end != WALK_LOST)
            return end;
        tries++;
    }
    trace->depth = depth;
    return WALK_LOST;
}

/* Nor does it show the link register, in which a leaf function on aarch64 keeps its return address.
 * gcc puts the caller's frame record at its stack pointer, and the call that made it names the caller. */
static enum walk_end pass_lost_link(struct walker *walker, struct trace *trace)
{
    const unsigned depth = trace->depth;
    const struct machine_frame *leaf = &trace->frames[depth - 1];
    uintptr_t fp = leaf->sp + leaf->row.cfa_offset, callers_fp, pc, target;
    if (depth == trace->capacity || !read_word(walker, fp, &callers_fp) || callers_fp <= fp ||
        !read_word(walker, fp + WORD, &pc) || !is_return_address(walker, pc, &target))
        return WALK_LOST;

    struct machine_frame *caller = &trace->frames[trace->depth++];
    *caller = (struct machine_frame){.address = target, .sp = fp};
    look_up(walker, caller);
    caller->location.pc = 0;
    registers_set(&walker->now, REGISTER_FP, callers_fp);
    return_to(walker, pc, fp + RECORD_BYTES);
    walker->sp_is_guessed = true;
    enum walk_end end = is_to_stop(walker) ? WALK_STOPPED : follow(walker, &(struct trace){0}, trace);
    if (end == WALK_LOST)
        trace->depth = depth;
    return end;
}

static enum walk_end walk_from_start(struct walker *walker, const struct trace *last, struct trace *trace)
{
    walker->now = walker->start;
    walker->may_have_lost_register = walker->sp_is_guessed = false;
    trace->depth = 0;
    return follow(walker, last, trace);
}

enum walk_end walk(struct walker *walker, const struct trace *last, struct trace *trace)
{
    walker_init(walker);
    walker->follows_every_register = walker->has_guessed_frameless = walker->avoids_frameless = false;
    enum walk_end end = walk_from_start(walker, last, trace);
    /* What looked like a return address may have been left by an old call. */
    if ((walker->avoids_frameless = end == WALK_LOST && walker->has_guessed_frameless))
        end = walk_from_start(walker, last, trace);
    if (end != WALK_LOST)
        return end;

    enum row_kind kind = trace->frames[trace->depth - 1].row.kind;
    if (!MACHINE_RECORD_TOPS_FRAME && trace->depth == 1 && kind == ROW_FROM_SP &&
        !registers_has(&walker->now, REGISTER_RETURN))
        return pass_lost_link(walker, trace);
    if (kind == ROW_FROM_FP && !registers_has(&walker->now, REGISTER_FP))
        return search_for_fp(walker, trace);
    /* A few callers, such as the loader's lazy binding, find their frame by some other register. */
    walker->follows_every_register = kind == ROW_COMPLEX && walker->may_have_lost_register;
    return walker->follows_every_register ? walk_from_start(walker, last, trace) : WALK_LOST;
}

void walk_begin(struct walker *walker)
{
    walker_init(walker);
    walker->now = walker->start;
    walker->follows_every_register = walker->sp_is_guessed = false;
}

/* A fiber's first function may be given any function to return to. */
static bool was_never_called(struct walker *walker, const struct machine_frame *frame)
{
    uintptr_t pc = walker->now.pc, target;
    return is_bare_return(walker, frame) && reader_at(&walker->code, pc - WORD, 2 * WORD) &&
           (!machine_follows_call(&walker->code, pc, &target) || machine_ends_fiber(&walker->code, pc));
}

enum walk_end walk_step(struct walker *walker, struct machine_frame *frame)
{
    struct registers *now = &walker->now;
    *frame = (struct machine_frame){.address = now->pc - !now->pc_is_exact, .sp = now->values[REGISTER_SP]};
    look_up(walker, frame);
    if (is_outermost(walker, frame))
        return WALK_WHOLE;
    /* One copy by the kernel then serves each look at the code. */
    if (is_bare_return(walker, frame))
        reader_at(&walker->code, now->pc - WORD, 2 * WORD);
    if (frame->row.kind == ROW_MISSING
            ? !step_out_of_stub(walker, frame) && !machine_leave_signal(now, &walker->code, &walker->stack)
            : !step_out(walker, frame))
        return was_never_called(walker, frame) ? WALK_WHOLE : WALK_LOST;
    return !now->pc || now->pc == walker->space->landmarks.context_start ? WALK_WHOLE : WALK_FULL;
}

static bool has_frame_record(struct row row)
{
    return row.kind == ROW_MISSING || row.kind == ROW_SWITCHED ||
           (row.fp_offset && row.fp_offset + (int)WORD == row.return_offset);
}

enum walk_end walk_on_by_chain(struct walker *walker, struct trace *trace, const uint64_t *returns,
                               size_t count)
{
    const unsigned depth = trace->depth;
    for (size_t i = 0;
         i < count && trace->depth < trace->capacity && has_frame_record(trace->frames[trace->depth - 1].row);
         i++) {
        struct machine_frame *frame = &trace->frames[trace->depth++];
        *frame = (struct machine_frame){.address = machine_plain_address(returns[i]) - 1, .sp = frame[-1].sp};
        look_up(walker, frame);
        if (frame->row.kind == ROW_OUTERMOST || (frame->row.kind == ROW_SWITCHED && i + 1 == count))
            return WALK_WHOLE;
    }
    trace->depth = depth;
    return WALK_LOST;
}

static size_t fixed_bytes(struct row row)
{
    return row.kind == ROW_FROM_SP ? row.cfa_offset : 0;
}

bool walk_cached_frame_bytes(uintptr_t return_address, size_t *bytes)
{
    struct mapping mapping = images_find(return_address - 1);
    struct location location = {.image = mapping.image, .pc = (uint32_t)(return_address - 1 - mapping.start)};
    struct row row = {.kind = ROW_MISSING};
    bool is_known = !mapping.image || row_cache_find(own_address_space.rows, &location, &row);
    *bytes = fixed_bytes(row);
    return is_known;
}

size_t walk_frame_bytes(struct walker *walker, uintptr_t return_address)
{
    struct machine_frame frame = {.address = return_address - 1};
    walker->space = &own_address_space;
    walker_init(walker);
    look_up(walker, &frame);
    return fixed_bytes(frame.row);
}
