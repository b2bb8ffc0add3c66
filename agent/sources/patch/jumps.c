#include "sources/patch/jumps.h"

#include <unistd.h>

#include "record/memory_budget.h"
#include "sources/patch/claims.h"
#include "sources/patch/code_writer.h"
#include "sources/patch/relays.h"
#include "sources/patch/stub_machine.h"
#include "sources/patch/stubs.h"

enum {
    BLOCK_BYTES = 16,
    SHORT_JUMP = 0xeb,
    SHORT_JUMP_BYTES = 2,
    CALL = 0xe8,
};

/* What may come before the displacement of a jump to a relay. 0x2e does nothing here. 0x67 cuts the address
 * to 32 bits, so that even the lowest program can use a negative displacement. */
static const struct head {
    uint8_t bytes[4], length;
    bool is_through_pointer;
} heads[] = {
    {{0xe9}, 1, false},
    {{0x2e, 0xe9}, 2, false},
    {{0x2e, 0x2e, 0xe9}, 3, false},
    {{0x2e, 0x2e, 0x2e, 0xe9}, 4, false},
    {{0x67, 0xff, 0x25}, 3, true},
    {{0x2e, 0x67, 0xff, 0x25}, 4, true},
};

/* One patched site. */
struct jump {
    uint8_t *code; /* NULL until a point is chosen */
    struct stub *stub;
    int8_t pad_distance; /* from the end of a short jump */
    uint8_t changed_bytes, claimed_bytes;
    bool has_pad;
    uint8_t on[PLAN_LONGEST_JUMP_BYTES], off[PLAN_LONGEST_JUMP_BYTES], pad_off[JUMP_BYTES];
};

/* A function's plan, while it is being carried out. */
struct placing {
    const struct plan *plan;
    uintptr_t image_start;
    struct choice {
        const struct plan_point *point;
        uint8_t *relay;
        const struct head *head; /* of the jump to that */
    } choices[PLAN_MOST_SITES];
    bool has_seen_change;
};

static uint8_t *pad_of(const struct jump *jump)
{
    return jump->code + SHORT_JUMP_BYTES + jump->pad_distance;
}

static bool is_same(const uint8_t *code, const uint8_t *expected, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        if (((const volatile uint8_t *)code)[i] != expected[i])
            return false;
    return true;
}

/* Bytes that another jump has claimed were checked then. */
static bool is_as_in_file(struct placing *placing, const uint8_t *code, const uint8_t *original, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        if (code[i] != original[i] && !claims_include((uintptr_t)code + i, 1)) {
            placing->has_seen_change = true;
            return false;
        }
    }
    return true;
}

static void copy_bytes(volatile uint8_t *to, const uint8_t *from, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        to[i] = from[i];
}

/* Each of these ways is given a jump that has its `code` and as many `changed_bytes` as it has room
 * for. It claims what it needs, or returns false. */

static bool place_whole(struct placing *placing, struct jump *jump, struct choice *choice)
{
    (void)placing, (void)choice;
    return jump->changed_bytes == JUMP_BYTES &&
           claims_add((uintptr_t)jump->code, jump->claimed_bytes = JUMP_BYTES);
}

static bool place_by_pad(struct placing *placing, struct jump *jump, struct choice *choice)
{
    if (choice->point->is_call || jump->changed_bytes < SHORT_JUMP_BYTES ||
        !claims_add((uintptr_t)jump->code, SHORT_JUMP_BYTES))
        return false;
    const struct plan_pad *pads = plan_pads(placing->plan);
    for (const struct plan_pad *pad = pads; pad < pads + placing->plan->pad_count; pad++) {
        uint8_t *code = (uint8_t *)(placing->image_start + pad->offset);
        ptrdiff_t distance = code - (jump->code + SHORT_JUMP_BYTES);
        if (distance != (int8_t)distance || !is_same(code, pad->original, JUMP_BYTES) ||
            !claims_add((uintptr_t)code, JUMP_BYTES))
            continue;
        jump->changed_bytes = jump->claimed_bytes = SHORT_JUMP_BYTES;
        jump->pad_distance = (int8_t)distance;
        copy_bytes(jump->pad_off, pad->original, JUMP_BYTES);
        return jump->has_pad = true;
    }
    claims_remove((uintptr_t)jump->code, SHORT_JUMP_BYTES);
    return false;
}

static uint8_t *take_relay(const struct jump *jump, const struct head *head, const uint8_t *original,
                           bool may_map)
{
    unsigned length = head->length + (unsigned)sizeof(int32_t),
             free_bytes = jump->changed_bytes - head->length;
    uint32_t kept = 0;
    for (unsigned i = jump->changed_bytes; i < length; i++)
        kept |= (uint32_t)original[i] << 8 * (i - head->length);
    uintptr_t low = (uintptr_t)jump->code + length + (uintptr_t)(int32_t)kept,
              choices = 1UL << 8 * free_bytes;
    if (head->is_through_pointer)
        return relays_take((uint32_t)low, MIN((uint32_t)low + choices, UINT32_MAX), sizeof(void *), may_map);
    /* It must reach the stub too, which is near the code. */
    bool is_near = (int32_t)kept / (int32_t)MIB > -1920 && (int32_t)kept / (int32_t)MIB < 1920;
    return is_near ? relays_take(low, low + choices, JUMP_BYTES, may_map) : NULL;
}

static bool place_by_relay(struct placing *placing, struct jump *jump, struct choice *choice, bool may_map)
{
    const uint8_t *original = choice->point->original;
    if (choice->point->is_call || jump->changed_bytes == JUMP_BYTES)
        return false;
    for (const struct head *head = heads; head < heads + ARRAY_LEN(heads); head++) {
        jump->claimed_bytes = head->length + sizeof(int32_t);
        if (head->length > jump->changed_bytes ||
            !is_as_in_file(placing, jump->code, original, jump->claimed_bytes) ||
            !claims_add((uintptr_t)jump->code, jump->claimed_bytes))
            continue;
        if ((choice->relay = take_relay(jump, choice->head = head, original, may_map)))
            return true;
        claims_remove((uintptr_t)jump->code, jump->claimed_bytes);
    }
    return false;
}

static bool place_by_old_page(struct placing *placing, struct jump *jump, struct choice *choice)
{
    return place_by_relay(placing, jump, choice, false);
}

static bool place_by_new_page(struct placing *placing, struct jump *jump, struct choice *choice)
{
    return place_by_relay(placing, jump, choice, true);
}

typedef bool placer(struct placing *placing, struct jump *jump, struct choice *choice);

static void choose_points(struct placing *placing, struct jump *jumps)
{
    /* A pad stays for good, and so keeps the copy of its page. */
    static placer *const usual[] = {place_whole, place_by_pad, place_by_old_page, place_by_new_page},
                         *const pads_last[] = {place_whole, place_by_old_page, place_by_new_page,
                                               place_by_pad};
    placer *const *ways = code_drops_copies() ? pads_last : usual;
    const struct plan_point *points = plan_points(placing->plan);
    for (size_t way = 0; way < ARRAY_LEN(usual); way++) {
        for (const struct plan_point *point = points; point < points + placing->plan->point_count; point++) {
            struct jump jump = {.code = (uint8_t *)(placing->image_start + point->offset)};
            struct choice choice = {.point = point};
            jump.changed_bytes = (uint8_t)MIN(MIN(point->room_bytes, JUMP_BYTES),
                                              BLOCK_BYTES - (uintptr_t)jump.code % BLOCK_BYTES);
            if (jumps[point->site].code ||
                !is_as_in_file(placing, jump.code, point->original,
                               MAX(point->copied_bytes, jump.changed_bytes)) ||
                !ways[way](placing, &jump, &choice))
                continue;
            copy_bytes(jump.off, point->original, sizeof jump.off);
            jumps[point->site] = jump;
            placing->choices[point->site] = choice;
        }
    }
}

static void release(struct jump *jumps, size_t count)
{
    for (struct jump *jump = jumps; jump < jumps + count; jump++) {
        if (jump->code)
            claims_remove((uintptr_t)jump->code, jump->claimed_bytes);
        if (jump->code && jump->has_pad)
            claims_remove((uintptr_t)pad_of(jump), JUMP_BYTES);
    }
}

static enum refusal refusal_of_errno(void)
{
    return errno == EEXIST ? REFUSAL_NO_ROOM : errno == ENOMEM ? REFUSAL_NO_MEMORY : REFUSAL_PROTECTED;
}

static enum refusal build_relay(struct jump *jump, struct choice choice)
{
    const struct head *head = choice.head;
    uintptr_t stub = (uintptr_t)jump->stub->code, relay = (uintptr_t)choice.relay;
    uint32_t distance = (uint32_t)(relay - ((uintptr_t)jump->code + jump->claimed_bytes));
    if (!code_open_own(choice.relay, head->is_through_pointer ? sizeof stub : JUMP_BYTES))
        return refusal_of_errno();
    copy_bytes(jump->on, head->bytes, head->length);
    copy_bytes(jump->on + head->length, (const uint8_t *)&distance, sizeof distance);
    if (head->is_through_pointer)
        copy_bytes(choice.relay, (const uint8_t *)&stub, sizeof stub);
    return head->is_through_pointer || stub_encode_jump(choice.relay, relay, stub) ? REFUSAL_NONE
                                                                                   : REFUSAL_NO_ROOM;
}

static enum refusal build_stub(const struct counted_function *function, uintptr_t image_start,
                               struct jump *jump, struct choice choice)
{
    if (!(jump->stub = stubs_build(function, image_start, choice.point)))
        return refusal_of_errno();
    if (choice.relay)
        return build_relay(jump, choice);
    stub_encode_jump(jump->on, (uintptr_t)jump->code, (uintptr_t)jump->stub->code);
    if (choice.point->is_call)
        *jump->on = CALL;
    if (jump->has_pad)
        copy_bytes(jump->on, (const uint8_t[]){SHORT_JUMP, (uint8_t)jump->pad_distance}, SHORT_JUMP_BYTES);
    return REFUSAL_NONE;
}

/* Functions are many and have few sites, so their jumps are cut from larger blocks. */
static struct jump *spare_jumps;
static size_t spare_count;

static bool has_spare_jumps(size_t count)
{
    const size_t block_bytes = 16 * KIB;
    struct jump *block =
        spare_count < count ? memory_budget_alloc(&private_pool, PRIORITY_DETAIL, block_bytes, 0) : NULL;
    if (block) {
        spare_jumps = block;
        spare_count = block_bytes / sizeof *block;
    }
    for (size_t i = 0; i < MIN(count, spare_count); i++)
        spare_jumps[i].code = NULL;
    return spare_count >= count;
}

enum refusal jumps_build(struct counted_function *function, const struct plan *plan)
{
    static struct placing placing; /* to be off the stack */
    if (!has_spare_jumps(plan->site_count))
        return REFUSAL_NO_MEMORY;
    struct jump *jumps = spare_jumps;
    placing.plan = plan;
    placing.image_start = function->flat.id - function->offset;
    placing.has_seen_change = false;
    choose_points(&placing, jumps);

    size_t count = 0;
    while (count < plan->site_count && jumps[count].code)
        count++;
    enum refusal refusal = placing.has_seen_change ? REFUSAL_CHANGED : REFUSAL_NO_ROOM;
    if (count) {
        function->is_untimed = count < plan->site_count || plan->refusal;
        function->pushed_words = placing.choices[0].point->pushed_words;
        function->inline_level = placing.choices[0].point->needs_flags ? LEVEL_OFF
                                 : function->is_untimed ? MIN(function->inline_level, LEVEL_FLAT)
                                                        : function->inline_level;
        count = function->is_untimed ? 1 : count;
        refusal = REFUSAL_NONE;
    }
    for (size_t site = 0; site < count && !refusal; site++)
        refusal = build_stub(function, placing.image_start, &jumps[site], placing.choices[site]);
    count = refusal ? 0 : count;
    release(jumps + count, plan->site_count - count);
    function->jumps = jumps;
    function->site_count = (uint16_t)count;
    spare_jumps += count;
    spare_count -= count;
    return refusal;
}

static enum refusal write_pad(const struct jump *jump, bool is_on)
{
    uint8_t *pad = pad_of(jump), on[JUMP_BYTES];
    stub_encode_jump(on, (uintptr_t)pad, (uintptr_t)jump->stub->code);
    if (is_same(pad, is_on ? on : jump->pad_off, JUMP_BYTES))
        return REFUSAL_NONE;
    if (!is_same(pad, is_on ? jump->pad_off : on, JUMP_BYTES))
        return REFUSAL_CHANGED;
    if (!code_open(pad, JUMP_BYTES))
        return REFUSAL_PROTECTED;
    copy_bytes(pad, is_on ? on : jump->pad_off, JUMP_BYTES);
    return REFUSAL_NONE;
}

enum refusal jumps_switch(const struct counted_function *function, unsigned site, bool is_on)
{
    const struct jump *jump = &function->jumps[site];
    if (!is_same(jump->code, is_on ? jump->off : jump->on, is_on ? jump->claimed_bytes : jump->changed_bytes))
        return REFUSAL_CHANGED;
    enum refusal refusal = is_on && jump->has_pad ? write_pad(jump, true) : REFUSAL_NONE;
    if (refusal || !code_open(jump->code, jump->changed_bytes))
        return refusal ? refusal : REFUSAL_PROTECTED;
    code_replace(jump->code, is_on ? jump->on : jump->off, jump->changed_bytes);
    return REFUSAL_NONE;
}

bool jumps_use_inline(const struct counted_function *function, bool uses_it)
{
    for (size_t site = 0; site < function->site_count && function->inline_level; site++)
        if (!stubs_use_inline(function->jumps[site].stub, uses_it))
            return false;
    return true;
}

void jumps_restore_pads(const struct counted_function *function)
{
    for (const struct jump *jump = function->jumps; jump < function->jumps + function->site_count; jump++)
        if (jump->has_pad && is_same(jump->code, jump->off, jump->changed_bytes))
            write_pad(jump, false);
}

bool jumps_enter_as_planned(const struct counted_function *function, const struct plan *plan)
{
    const struct plan_point *points = plan_points(plan);
    for (size_t i = 0; function->site_count && i < plan->point_count && points[i].site == 0; i++)
        if (function->jumps->code == (uint8_t *)(function->flat.id - function->offset + points[i].offset))
            return true;
    return false;
}

void jumps_give_way(const struct counted_function *function)
{
    for (struct jump *jump = function->jumps; jump < function->jumps + function->site_count; jump++) {
        claims_remove((uintptr_t)jump->code, jump->claimed_bytes);
        jump->claimed_bytes = 0;
    }
}

void jumps_forget(struct counted_function *function)
{
    release(function->jumps, function->site_count);
    function->site_count = 0;
}
