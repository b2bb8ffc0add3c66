/* Where the machine's calling convention puts arguments and results: the System V ABI on x86-64, and AAPCS64.
 * Of a type that compilers disagree on, or that DWARF does not tell enough about, the place is unknown. */
#pragma once

#include "plan/types.h"
#include "plan/value_place.h"

/* What the arguments so far have used up. */
struct abi_call {
    Dwarf *dwarf;
    unsigned integers, vectors;
    uint64_t stack_bytes;
    bool is_lost; /* so no later argument's place is known */
};

/* A result may take an argument's register, so it comes first. */
struct place abi_begin(struct abi_call *call, Dwarf *dwarf, struct type result);
struct place abi_next_argument(struct abi_call *call, struct type type);

/* If every argument is an integer or a pointer. The first is 0. */
struct place abi_plain_argument(unsigned index);
struct place abi_plain_result(void);

/* By DWARF number. */
bool abi_is_argument_register(uint64_t number);

/* From the stack pointer at the entry to the caller's, which DWARF calls the CFA. */
#ifdef __x86_64__
#define ABI_CALL_BYTES 8
#else
#define ABI_CALL_BYTES 0
#endif
