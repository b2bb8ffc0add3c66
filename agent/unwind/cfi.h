/* Call frame information: what a module's .eh_frame says about finding the caller of the code at
 * an address (DWARF 5, section 6.4, and the LSB's "Exception Frames"). Signal-safe. Tables that are
 * wrong, or vanish under it, give wrong rules or none, and never a fault. */
#pragma once

#include "unwind/cursor.h"
#include "unwind/machine.h"

/* Where a register's value in the caller is. The CFA is the caller's stack pointer. */
enum rule_kind {
    RULE_SAME,
    RULE_UNDEFINED,
    RULE_AT_OFFSET, /* from the CFA */
    RULE_IS_OFFSET,
    RULE_IN_REGISTER,
    RULE_AT_EXPRESSION,
    RULE_IS_EXPRESSION,
};

struct rule {
    int32_t value; /* for an expression, its distance from the index */
    uint8_t kind;
};

struct rules {
    struct rule cfa; /* RULE_IN_REGISTER, plus cfa_offset, or RULE_IS_EXPRESSION */
    int32_t cfa_offset;
    struct rule registers[REGISTERS];
};

#define CFI_REMEMBERED 2

/* The one form of .eh_frame_hdr that linkers write: version 1, a relative 32-bit pointer, a 32-bit
 * count, and a sorted table of 32-bit offsets from the header. */
#define CFI_USUAL_INDEX 0x3b031b01

struct cfi_index_header {
    uint32_t form, eh_frame, count;
};

/* Where a function starts, and where its description is, from the index. */
struct cfi_entry {
    int32_t function, description;
};

/* One that the collector has made, in its own memory, for a file that has none. */
struct cfi_index {
    struct cfi_entry *entries; /* by function */
    uint32_t count;
};

struct cfi {
    /* Set by the caller. */
    struct memory_reader *reader;
    uintptr_t index;              /* .eh_frame_hdr; or with `made`, the start of the image */
    const struct cfi_index *made; /* or NULL */

    /* Where the function starts. With no rules for an address, where the last that has some ends, or 0. */
    uintptr_t function;
    bool is_signal_frame;
    struct rules rules;

    /* Kept here to be off the stack. */
    struct rules initial, remembered[CFI_REMEMBERED];
};

/* The start of the last function at or before `address` in the index, or 0. */
uintptr_t cfi_function_before(struct memory_reader *reader, uintptr_t index, uintptr_t address);

/* Lists those of an .eh_frame, in an image that is read as if it were at address 0. Returns how many. */
uint32_t cfi_list_functions(struct cursor section, uint64_t first_address, struct cfi_entry *entries,
                            uint32_t most);

/* What a description says besides its rules. */
struct cfi_outline {
    uint64_t size_bytes;
    uint64_t exception_table; /* or 0 */
};

#define CFI_POINTER_OMITTED 0xff

/* These two are also for such an image. A null pointer is read as 0. */
MUST_USE bool cfi_read_outline(struct memory_reader *reader, uintptr_t description, uint64_t first_address,
                               struct cfi_outline *outline);
uint64_t cfi_read_offset(struct cursor *cursor, uint8_t encoding, uint64_t first_address);

MUST_USE bool cfi_find_rules(struct cfi *cfi, uintptr_t address);

struct cursor cfi_expression(const struct cfi *cfi, struct rule rule);
