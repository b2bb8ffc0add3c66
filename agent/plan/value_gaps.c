#include "plan/value_gaps.h"

#include <demangle.h>
#include <stdlib.h>
#include <string.h>

/* Returns -1 if the name has no list of parameters. */
static int count_in_name(const char *name)
{
    const char *end = strrchr(name, ')');
    int depth = 0, commas = 0;
    for (const char *at = end; at && at >= name; at--) {
        depth += (strchr(")>]}", *at) != NULL) - (strchr("(<[{", *at) != NULL);
        commas += depth == 1 && *at == ',';
        if (depth == 0)
            return commas + (at + 1 < end) - (end - at > 3 && strncmp(end - 3, "...", 3) == 0);
    }
    return -1;
}

static bool symbol_has_more(const struct signature *signature, const char *symbol)
{
    char *name = cplus_demangle_v3(symbol, DMGL_PARAMS);
    int missing = name ? count_in_name(name) : 0;
    free(name);
    for (unsigned i = 0; i < signature->count; i++)
        missing -= !signature->parameters[i].is_artificial;
    return missing > 0 && signature->count < SIGNATURE_MOST_PARAMETERS;
}

#ifdef __x86_64__
/* Only C++ passes anything by a hidden pointer. */
static bool prologue_ignores_one(const struct signature *signature, const struct value_function *function)
{
    (void)signature, (void)function;
    return false;
}
#else
/* A mask of the registers that the first instructions store, copy, mask or load through before they set them.
 */
static uint32_t registers_read(const struct value_function *function)
{
    uint32_t read = 0, written = 0;
    for (size_t i = 0; i < ARRAY_LEN(function->first_words); i++) {
        uint32_t word = function->first_words[i];
        uint32_t first = 1U << (word & 31), base = 1U << (word >> 5 & 31), second = 1U << (word >> 16 & 31);
        bool is_hint = word >> 12 == 0xd5032, is_branch = (word & 0x1c000000) == 0x14000000 && !is_hint;
        bool is_transfer = (word & 0x0a000000) == 0x08000000, is_vector = word >> 26 & 1;
        bool is_store = is_transfer && !(word >> 22 & 3);
        bool is_move = (word & 0x7fe0ffe0) == 0x2a0003e0, is_mask = (word & 0x7f800000) == 0x12000000;
        if (is_branch)
            break;
        read |= ~written & ((is_store && !is_vector ? first : 0) | (is_transfer || is_mask ? base : 0) |
                            (is_move ? second : 0));
        written |= is_store || is_vector ? 0 : first;
    }
    return read;
}

/* The prologue saves each parameter that DWARF has, but perhaps not so for an empty class or an __int128. */
static bool prologue_ignores_one(const struct signature *signature, const struct value_function *function)
{
    uint32_t read = registers_read(function), expected = 0;
    for (const struct parameter *parameter = signature->parameters;
         parameter < signature->parameters + signature->count; parameter++) {
        const struct place *place = &parameter->place;
        if (place->piece_count &&
            (parameter->type.kind == TYPE_RECORD ? parameter->type.size_bytes > 1 : place->piece_count == 1))
            expected |= 1U << place->pieces->source;
        else if (place->kind == PLACE_MEMORY && place->source != VALUE_FROM_STACK)
            expected |= 1U << place->source;
    }
    return expected & ~read;
}
#endif

bool signature_has_gap(const struct signature *signature, const struct value_function *function)
{
    return symbol_has_more(signature, function->symbol) || prologue_ignores_one(signature, function);
}
