#include "base/amount.h"

#include <stdint.h>

#define SATURATED_DIGITS (28 + AMOUNT_MAX_DECIMALS)

amount amount_power_of_ten(unsigned exponent)
{
    amount power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

void amount_append(GString *out, amount value, unsigned decimals)
{
    unsigned __int128 rest = value < 0 ? -(unsigned __int128)value : (unsigned __int128)value;
    for (; decimals > 0 && rest % 10 == 0; decimals--)
        rest /= 10;

    char text[48];
    char *const end = text + sizeof text;
    char *at = end;
    for (unsigned place = 0; rest > 0 || place <= decimals; place++) {
        if (place == decimals && place > 0)
            *--at = '.';
        /* Division in 128 bits is a library call, and most values do not need it. */
        unsigned __int128 next = rest > UINT64_MAX ? rest / 10 : (uint64_t)rest / 10;
        *--at = (char)('0' + (rest - next * 10));
        rest = next;
    }
    if (value < 0)
        *--at = '-';
    g_string_append_len(out, at, end - at);
}

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && g_ascii_isdigit(*at))
        at++;
    return at;
}

/* Reads all of "", "e5" or "E-05". */
static bool parse_exponent(const char *at, const char *end, int64_t *exponent)
{
    *exponent = 0;
    if (at == end)
        return true;
    if (g_ascii_tolower(*at++) != 'e')
        return false;
    int sign = at < end && *at == '-' ? -1 : 1;
    at += at < end && (*at == '-' || *at == '+');
    if (at == end || skip_digits(at, end) != end)
        return false;
    for (; at < end; at++)
        *exponent = MIN(*exponent * 10 + (*at - '0'), INT32_MAX);
    *exponent *= sign;
    return true;
}

static amount push_digit(amount value, int digit)
{
    static const amount e18 = 1000000000000000000;
    return MIN(value * 10 + digit, e18 * e18 * 10);
}

bool amount_parse(const char *text, size_t size, amount *value, bool *rounded)
{
    const char *end = text + size;
    const char *point = skip_digits(text, end);
    bool has_point = point < end && *point == '.';
    const char *digits_end = has_point ? skip_digits(point + 1, end) : point;
    int64_t exponent;
    if (digits_end - text == has_point || !parse_exponent(digits_end, end, &exponent))
        return false;

    int64_t to_keep = (point - text) + exponent + AMOUNT_MAX_DECIMALS;
    *value = 0;
    *rounded = false;
    for (const char *at = text; at < digits_end; at++) {
        if (*at == '.')
            continue;
        if (to_keep > 0)
            *value = push_digit(*value, *at - '0');
        else if (*at != '0')
            *rounded = true;
        if (to_keep-- == 0 && *at >= '5')
            ++*value;
    }
    for (to_keep = MIN(to_keep, SATURATED_DIGITS); to_keep > 0; to_keep--)
        *value = push_digit(*value, 0);
    return true;
}
