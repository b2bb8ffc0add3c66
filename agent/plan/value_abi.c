#include "plan/value_abi.h"

#include <dwarf.h>
#include <string.h>

#define WORD_BYTES ((uint64_t)8)
#define VECTOR_REGISTERS 8
/* Nothing larger is ever in registers. */
#define LARGEST_BYTES 64

#ifdef __x86_64__
static const uint8_t argument_registers[] = {5, 4, 1, 2, 8, 9};
#else
static const uint8_t argument_registers[] = {0, 1, 2, 3, 4, 5, 6, 7};
#endif
static const uint8_t result_registers[] = {0, 1};

/* What a type's scalars add up to. */
struct contents {
    uint64_t integer_bytes, float_bytes; /* masks of the first LARGEST_BYTES */
    uint64_t float_sizes;                /* those of its floats, or'ed together */
    uint64_t alignment;
    bool is_packed, is_unknown;
    unsigned steps; /* for damaged DWARF */
};

static uint64_t byte_mask(uint64_t start, uint64_t count)
{
    return start >= LARGEST_BYTES || !count
               ? 0
               : UINT64_MAX >> (LARGEST_BYTES - MIN(count, LARGEST_BYTES)) << start;
}

static void add_scalar(struct contents *contents, struct type type, uint64_t start)
{
    uint64_t unit = type.kind == TYPE_COMPLEX ? type.size_bytes / 2 : type.size_bytes;
    if (type.kind == TYPE_UNKNOWN || !unit) {
        contents->is_unknown = true;
        return;
    }
    bool is_float = type.kind == TYPE_FLOAT || type.kind == TYPE_COMPLEX;
    *(is_float ? &contents->float_bytes : &contents->integer_bytes) |= byte_mask(start, type.size_bytes);
    contents->float_sizes |= is_float ? unit : 0;
    contents->alignment = MAX(contents->alignment, unit);
    contents->is_packed |= start % unit != 0;
}

static void add_type(struct contents *contents, Dwarf *dwarf, struct type type, uint64_t start,
                     unsigned depth);

static void add_members(struct contents *contents, Dwarf *dwarf, struct type record, uint64_t start,
                        unsigned depth)
{
    contents->alignment = MAX(contents->alignment, die_number(&record.die, DW_AT_alignment, 0));
    for (struct member member = {0}; !contents->is_unknown && type_next_member(record, &member);) {
        uint64_t at = start + member.offset_bits / 8;
        contents->alignment = MAX(contents->alignment, die_number(&member.die, DW_AT_alignment, 0));
        if (member.bit_count)
            contents->integer_bytes |= byte_mask(at, howmany(member.offset_bits % 8 + member.bit_count, 8));
        else
            add_type(contents, dwarf, member.type, at, depth + 1);
    }
}

static void add_type(struct contents *contents, Dwarf *dwarf, struct type type, uint64_t start,
                     unsigned depth)
{
    if (depth > TYPE_MOST_DEPTH || ++contents->steps > UINT16_MAX || !type_complete(&type, dwarf)) {
        contents->is_unknown = true;
    } else if (type.kind == TYPE_RECORD) {
        add_members(contents, dwarf, type, start, depth);
    } else if (type.kind == TYPE_ARRAY) {
        struct type element = type_element(type);
        for (uint64_t i = 0; i < MIN(type_length(type), LARGEST_BYTES); i++)
            if (i == 0 || start + i * element.size_bytes < LARGEST_BYTES)
                add_type(contents, dwarf, element, start + i * element.size_bytes, depth + 1);
    } else {
        add_scalar(contents, type, start);
    }
}

/* How one type travels. */
struct passing {
    enum {
        WAY_UNKNOWN,
        WAY_REGISTERS,
        WAY_STACK,
        WAY_POINTER
    } way;
    uint64_t size_bytes, alignment;
    unsigned integer_words; /* a mask of those that go in general registers */
    unsigned vectors;
};

#ifdef __x86_64__
static void classify(struct passing *passing, struct type type, const struct contents *contents)
{
    if (passing->size_bytes > 2 * WORD_BYTES || contents->is_packed) {
        passing->way = WAY_STACK;
        return;
    }
    if (contents->float_sizes & 2 * WORD_BYTES) {
        bool is_x87 = strcmp(type_name(type), "long double") == 0;
        passing->way = is_x87 ? WAY_STACK : WAY_UNKNOWN;
        return;
    }
    passing->way = WAY_REGISTERS;
    for (unsigned word = 0; word * WORD_BYTES < passing->size_bytes; word++) {
        uint64_t mask = byte_mask(word * WORD_BYTES, WORD_BYTES);
        if (contents->integer_bytes & mask)
            passing->integer_words |= 1U << word;
        else if (contents->float_bytes & mask)
            passing->vectors++;
        else if (passing->size_bytes > 1) /* It is no empty class, and may have bit-fields with no name. */
            passing->way = WAY_UNKNOWN;
    }
}
#else
static void classify(struct passing *passing, struct type type, const struct contents *contents)
{
    uint64_t bytes = passing->size_bytes, unit = contents->float_sizes;
    bool is_homogeneous = unit && powerof2(unit) && bytes <= 4 * unit && !contents->integer_bytes &&
                          contents->float_bytes == byte_mask(0, bytes);
    passing->way = WAY_REGISTERS;
    if (is_homogeneous)
        passing->vectors = (unsigned)(bytes / unit);
    else if (bytes > 2 * WORD_BYTES)
        passing->way = WAY_POINTER;
    else if (type.kind == TYPE_RECORD && passing->alignment > WORD_BYTES)
        passing->way = WAY_UNKNOWN; /* It depends on where the alignment was asked for. */
    else
        passing->integer_words = (1U << howmany(bytes, WORD_BYTES)) - 1;
}
#endif

static struct passing passing_of(struct type type, Dwarf *dwarf)
{
    enum copying copying = type_complete(&type, dwarf) ? type_copying(type, dwarf) : COPYING_UNKNOWN;
    if (copying != COPYING_TRIVIAL)
        return (struct passing){.way = copying == COPYING_BY_CODE ? WAY_POINTER : WAY_UNKNOWN};
    struct contents contents = {.alignment = WORD_BYTES};
    add_type(&contents, dwarf, type, 0, 0);
    struct passing passing = {.size_bytes = type.size_bytes, .alignment = contents.alignment};
    if (!contents.is_unknown && type.size_bytes <= INT32_MAX)
        classify(&passing, type, &contents);
    return passing;
}

static struct place in_registers(struct passing passing, const uint8_t *registers)
{
    struct place place = {.kind = PLACE_REGISTERS};
    for (unsigned word = 0; word < 2; word++)
        if (passing.integer_words & 1U << word)
            place.pieces[place.piece_count++] =
                (struct piece){(uint8_t)(word * WORD_BYTES), WORD_BYTES, *registers++};
    return place;
}

static struct place on_stack(struct abi_call *call, struct passing passing)
{
    uint64_t start = roundup(call->stack_bytes, passing.alignment);
    call->stack_bytes = start + roundup(passing.size_bytes, WORD_BYTES);
    return place_in_memory(VALUE_FROM_STACK, ABI_CALL_BYTES + (int64_t)start);
}

static struct place next_by_value(struct abi_call *call, struct passing passing)
{
    unsigned integers = (unsigned)__builtin_popcount(passing.integer_words);
#ifndef __x86_64__
    if (integers && passing.alignment > WORD_BYTES)
        call->integers = roundup(call->integers, 2);
#endif
    if (passing.way == WAY_STACK)
        return on_stack(call, passing);
    if (call->integers + integers <= ARRAY_LEN(argument_registers) &&
        call->vectors + passing.vectors <= VECTOR_REGISTERS) {
        call->vectors += passing.vectors;
        call->integers += integers;
        return in_registers(passing, argument_registers + call->integers - integers);
    }
#ifndef __x86_64__
    /* No later argument takes the registers that this one has left. */
    call->integers = integers ? ARRAY_LEN(argument_registers) : call->integers;
    call->vectors = passing.vectors ? VECTOR_REGISTERS : call->vectors;
#endif
    /* Compilers have disagreed on where an __int128 goes then. */
    call->is_lost = passing.alignment > WORD_BYTES;
    return call->is_lost ? (struct place){0} : on_stack(call, passing);
}

static struct place next_word(struct abi_call *call)
{
    return next_by_value(call, (struct passing){WAY_REGISTERS, WORD_BYTES, WORD_BYTES, .integer_words = 1});
}

struct place abi_next_argument(struct abi_call *call, struct type type)
{
    struct passing passing = passing_of(type, call->dwarf);
    if ((call->is_lost |= passing.way == WAY_UNKNOWN))
        return (struct place){0};
    if (passing.way != WAY_POINTER)
        return next_by_value(call, passing);
    struct place pointer = next_word(call);
    if (pointer.kind == PLACE_REGISTERS)
        return place_in_memory(pointer.pieces->source, 0);
    return (struct place){PLACE_MEMORY, .source = VALUE_FROM_STACK, .offsets = {(int32_t)pointer.offset},
                          .read_count = 1};
}

struct place abi_begin(struct abi_call *call, Dwarf *dwarf, struct type result)
{
    *call = (struct abi_call){.dwarf = dwarf};
    if (result.kind == TYPE_VOID || result.kind == TYPE_FLOAT || result.kind == TYPE_COMPLEX)
        return (struct place){.kind = PLACE_REGISTERS};
    struct passing passing = passing_of(result, dwarf);
    if (passing.way == WAY_REGISTERS)
        return in_registers(passing, result_registers);
#ifdef __x86_64__
    /* The caller says where it is to go, and gets that address back. aarch64 has x8 for it, and does not. */
    call->integers = 1;
    if (!(call->is_lost = passing.way == WAY_UNKNOWN))
        return place_in_memory(*result_registers, 0);
#endif
    return (struct place){0};
}

struct place abi_plain_argument(unsigned index)
{
    struct abi_call call = {0};
    while (index--)
        next_word(&call);
    return next_word(&call);
}

struct place abi_plain_result(void)
{
    return place_in_register(*result_registers);
}

bool abi_is_argument_register(uint64_t number)
{
    return number <= UINT8_MAX && memchr(argument_registers, (int)number, sizeof argument_registers);
}
