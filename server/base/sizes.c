#include "base/sizes.h"

#include <string.h>

#include "base/amount.h"

static const struct {
    const char *name;
    int64_t bytes;
} units[] = {
    {"M", 1LL << 20},   {"MiB", 1LL << 20}, {"MB", 1000000},    {"G", 1LL << 30},      {"GiB", 1LL << 30},
    {"GB", 1000000000}, {"T", 1LL << 40},   {"TiB", 1LL << 40}, {"TB", 1000000000000},
};

/* 0 if there is no such unit. */
static int64_t unit_bytes(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_ascii_strcasecmp(name, units[i].name) == 0)
            return units[i].bytes;
    return 0;
}

bool size_parse(const char *text, int64_t *size_bytes, GError **error)
{
    const amount one = amount_power_of_ten(AMOUNT_MAX_DECIMALS);
    size_t digits = strspn(text, "0123456789.");
    int64_t unit = unit_bytes(text + digits + (text[digits] == ' '));
    amount number;
    bool rounded;
    if (unit == 0 || !amount_parse(text, digits, &number, &rounded))
        return FAIL(error, FAILURE_PARAMETER, "\"%s\" is not a size; write 500M, 20G or 1.5T", text);
    if (number / one >= INT64_MAX / unit)
        return FAIL(error, FAILURE_PARAMETER, "the size \"%s\" is too large", text);
    *size_bytes = (int64_t)(number * unit / one);
    return true;
}
