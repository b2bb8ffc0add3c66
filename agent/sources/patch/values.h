/* Records the values that a plan asks for, under the function's own frame: so call these after it is pushed,
 * or before it is popped, with no hook begun. They are signal-safe, and keep errno. `./dev bench arguments`
 * measures them.
 *
 * The plan must last for as long as the process records. `registers` holds those of the arguments or of the
 * result, by DWARF number. It is NULL at an exit by a tail call, where there is no result yet. `sp` is that
 * of the function's frame.
 *
 * What a site's own kind cannot hold, such as "(unreadable)", goes to a site of texts with the same name. */
#pragma once

#include "record/plan.h"
#include "record/site.h"

void patch_values_record(const struct plan *plan, bool is_at_exit, const uintptr_t registers[32],
                         uintptr_t sp);

/* Uses no vector register. Returns false, having done nothing, unless each value is in a register, and its
 * site lists it already. */
bool patch_values_record_quickly(const struct plan *plan, bool is_at_exit, const uintptr_t registers[32],
                                 uintptr_t sp);

/* The rest is shared by those two. */

/* The value in a word that has been read. */
static ALWAYS_INLINE uint64_t patch_value_bits(const struct plan_value *value, uint64_t word)
{
    unsigned spare_bits = (64U - value->bit_count) % 64;
    uint64_t shifted = word >> value->first_bit % 64U << spare_bits;
    bool is_signed = value->format == VALUE_SIGNED || value->format == VALUE_ENUMERATOR;
    return is_signed ? (uint64_t)((int64_t)shifted >> spare_bits) : shifted >> spare_bits;
}

/* A number that is shown as a text is its own hash. Integer sites are signed, so the largest unsigned numbers
 * are shown so. */
static ALWAYS_INLINE enum site_kind patch_value_kind(const struct plan_value *value, uint64_t number)
{
    if (value->format == VALUE_SIGNED || (value->format == VALUE_UNSIGNED && number <= INT64_MAX))
        return SITE_INTEGER;
    return value->format == VALUE_FUNCTION && number ? SITE_TARGET : SITE_TEXT;
}
