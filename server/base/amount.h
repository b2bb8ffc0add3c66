/* Values and their sums. The wall time of a large fleet passes 2^63 ns within a day, so they have 128 bits.
 *
 * An amount "with d decimals" counts units of 10^-d. Only folded text with decimal weights has d > 0. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef __int128 amount;

#define AMOUNT_MAX_DECIMALS 9

/* 10^exponent, for exponents up to 38. */
amount amount_power_of_ten(unsigned exponent);

/* The exact number, with no trailing zeros after a point: valid JSON. */
void amount_append(GString *out, amount value, unsigned decimals);

/* Reads all of "12", "0.5", ".5" or "1e-3" into an amount with AMOUNT_MAX_DECIMALS. Further digits are
 * rounded to nearest, and set *rounded. False if it is not such a number. Saturates at 10^28. */
bool amount_parse(const char *text, size_t size, amount *value, bool *rounded);

/* For sorting with the largest first. */
static inline int amount_descending(amount left, amount right)
{
    return (left < right) - (left > right);
}
