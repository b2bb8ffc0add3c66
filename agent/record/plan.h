/* How to count one function of a file that has no hooks. The planner (agent/plan) writes it, the collector
 * passes it on, and the host carries it out (sources/patch).
 *
 * A function has **sites**: its entry, and each of its exits. A site is patched by turning one instruction
 * into a jump to a **stub**, which runs a hook, does what that instruction did, and goes on. Since only one
 * instruction changes, no thread can be in the middle of the change, and it needs none to be stopped.
 *
 * Whether a short instruction can hold the jump depends on the process, so a site offers several **points**.
 * On x86-64 the host takes the first of these that works, trying each way on every point before the next:
 *
 * 1. The point has room for a 5-byte jump.
 * 2. It has room for a 2-byte jump to one of the function's pads, which gets the 5-byte one.
 * 3. The jump's last bytes are those that follow the point, unchanged, and the address that they lead to is
 *    free for a relay. Prefixes shift which bytes those are. With 3 bytes of room, the jump can also go
 * through a pointer in the lowest 4 GiB.
 *
 * The bytes that change must lie in one aligned block of 16, so a block's end counts as the end of the room.
 * All addresses here are offsets from the image's first page. */
#pragma once

#include "base/base.h"

/* Why a function is not counted. The planner gives the first group, and the host the second. */
enum refusal {
    REFUSAL_NONE,

    REFUSAL_INLINED,       /* it has no code of its own */
    REFUSAL_NO_BOUNDS,     /* neither .eh_frame nor a symbol says where it ends */
    REFUSAL_PART,          /* it is not entered by a call, as with a cold part or a signal's return */
    REFUSAL_UNDECODABLE,   /* it has data among its code, or an unknown instruction */
    REFUSAL_LOOP_AT_ENTRY, /* a loop goes back to its first instruction */
    REFUSAL_UNCLEAR_EXIT,  /* it leaves in a way that cannot be followed */
    REFUSAL_HAS_HOOKS,     /* the compiler's hooks count it already */
    REFUSAL_INDIRECT,      /* it is an IFUNC whose versions cannot be found */
    REFUSAL_MANAGED,       /* a runtime such as Go's must know all of its code */

    REFUSAL_NO_ROOM,   /* some site has no point that can hold a jump */
    REFUSAL_CHANGED,   /* its code is not the file's, as under a debugger's breakpoint */
    REFUSAL_PROTECTED, /* the process may not change its code, or map more */
    REFUSAL_NO_MEMORY,
    REFUSAL_UNLOADED, /* or it has been patched anew, under another number */
    REFUSALS,
};

enum {
    PLAN_JUMP_BYTES = 5,         /* on x86-64 */
    PLAN_LONGEST_JUMP_BYTES = 8, /* with prefixes */
    PLAN_CODE_BYTES = 48,
    PLAN_ORIGINAL_BYTES = 32,
    PLAN_LINKS = 3,
    PLAN_MOST_SITES = 255,
    PLAN_MOST_POINTS = 8, /* of a site */
    PLAN_MOST_PARTS = 4,
    PLAN_NO_HOOK = 255,
    PLAN_NAME_BYTES = 256,
    PLAN_MOST_READS = 4,
    PLAN_MOST_VALUES = 8, /* of a function */
};

/* A reference in a stub's code that depends on where the stub is. */
struct plan_link {
    uint32_t target;
    /* On x86-64, where a 32-bit displacement is in `code`, and where its instruction ends. On aarch64, the
     * same for a whole instruction, which is b or adrp. A link is unused if `end` is 0. */
    uint8_t at, end;
};

/* The stub of a point is: the entry hook if it has one, `code` up to `exit_hook_at`, the exit hook, and the
 * rest of `code`, which must end in a jump or a return.
 *
 * Hooks keep every register, and the flags unless an entry says that it needs none, but use the stack below
 * the stack pointer. An exit hook runs with the stack pointer as it was at the entry, and on aarch64 with the
 * return address in x30.
 *
 * `code` starts with the same instructions as the file has at `offset`, each of the same length, so that a
 * thread in the stub can be unwound as if it were there. Any jump that the planner adds comes after those. */
struct plan_point {
    uint32_t offset;
    uint8_t site; /* 0 for the entry */
    /* The instruction's length; and after a return or jump, that of any padding that nothing runs. */
    uint8_t room_bytes;
    uint8_t exit_hook_at; /* or PLAN_NO_HOOK. An entry has one if its stub holds the whole function. */
    uint8_t copied_bytes; /* of those same instructions */
    uint8_t code_bytes;
    uint8_t is_tail_call; /* its exit hook runs before a jump, so there is no result yet */
    /* For an entry whose point is a direct call. That stays a call, but of the stub, whose code is a jump to
     * the callee. Its return address counts among the pushed words. */
    uint8_t is_call;

    /* For an entry. Before it, the function has only moved the stack pointer down by this much, has stored
     * nothing below that, and has kept its return address, and every register that its values need. */
    uint8_t pushed_words;
    uint8_t needs_flags; /* It may read them before it has set them. */

    /* For an exit whose stub follows a jump, to an ending that has no point of its own: where that ending is
     * in the file, and in `code`. Otherwise both are 0. */
    uint32_t ending;
    uint8_t ending_at;

    struct plan_link links[PLAN_LINKS];
    /* The file's bytes at `offset`: the most of `copied_bytes` and PLAN_LONGEST_JUMP_BYTES. */
    uint8_t original[PLAN_ORIGINAL_BYTES];
    uint8_t code[PLAN_CODE_BYTES];
};

/* Padding that nothing runs, within a short jump of some point. Pads may overlap each other, a point's room
 * and those of other functions. The host uses each byte once. */
struct plan_pad {
    uint32_t offset;
    uint8_t original[PLAN_JUMP_BYTES];
};

enum value_format {
    VALUE_SIGNED,
    VALUE_UNSIGNED,
    VALUE_HEX,
    VALUE_STRING,     /* the value is the address of one */
    VALUE_FUNCTION,   /* the same */
    VALUE_ENUMERATOR, /* signed, and shown by name if it has one */
    VALUE_UNSIGNED_ENUMERATOR,
    VALUE_FORMATS,
};

/* Stands for the stack pointer as the function is entered. */
#define VALUE_FROM_STACK 255
/* Stands for a register that holds 0, for a value that is constant. */
#define VALUE_FROM_ZERO 254

/* How to read one value. Start with a register. For each read, add its offset and fetch what is there: a
 * pointer, or `size_bytes` for the last. If that is 0, the address itself is the result. Then keep
 * `bit_count` bits from `first_bit` up. */
struct plan_value {
    char name[PLAN_NAME_BYTES]; /* of its site, as the user wrote it */
    int32_t offsets[PLAN_MOST_READS];
    uint8_t read_count;
    uint8_t is_at_exit;
    uint8_t source; /* a register's DWARF number, VALUE_FROM_STACK or VALUE_FROM_ZERO */
    uint8_t size_bytes, first_bit, bit_count;
    uint8_t format;     /* an enum value_format */
    uint8_t most_chars; /* of a string that need not be terminated, or 0 */
    uint64_t enumerator_count;
};

static ALWAYS_INLINE bool plan_value_reads_memory(const struct plan_value *value)
{
    return value->read_count || value->format == VALUE_STRING;
}

struct plan_enumerator {
    int64_t number;
    char name[56];
};

/* It is followed by its values, their enumerators (each value's by number), its points (by site, and best
 * first) and its pads, and ends on a multiple of 8 bytes.
 *
 * Every call passes exactly one point of the entry, and every return or tail call one of an exit, whichever
 * points are chosen. So no exit's point comes before an entry's point on any path. */
struct plan {
    uint32_t size_bytes; /* with all that follows */
    uint32_t function;
    uint32_t parts[PLAN_MOST_PARTS]; /* where code starts that the compiler has moved out of it, or 0 */
    uint32_t enumerator_count;
    uint16_t point_count, pad_count;
    uint8_t site_count, value_count;
    /* An enum refusal. If it has an entry all the same, that is about its exits: it can be counted, but not
     * timed. */
    uint8_t refusal;
    uint8_t unused[5];
};

_Static_assert(sizeof(struct plan) % 8 == 0 && sizeof(struct plan_value) % 8 == 0, "what follows is aligned");

static inline const struct plan_value *plan_values(const struct plan *plan)
{
    return (const struct plan_value *)(plan + 1);
}

static inline const struct plan_enumerator *plan_enumerators(const struct plan *plan)
{
    return (const struct plan_enumerator *)(plan_values(plan) + plan->value_count);
}

static inline const struct plan_point *plan_points(const struct plan *plan)
{
    return (const struct plan_point *)(plan_enumerators(plan) + plan->enumerator_count);
}

static inline const struct plan_pad *plan_pads(const struct plan *plan)
{
    return (const struct plan_pad *)(plan_points(plan) + plan->point_count);
}
