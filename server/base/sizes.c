#include "base/sizes.h"

#include <string.h>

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

struct scale {
    const char *name;
    double size;
};

/* The scales go from the largest down to one of size 1. */
static const char *format_scaled(struct arena *arena, amount exact, const struct scale *scale)
{
    while (scale->size > 1 && (double)ABS(exact) / scale->size < 0.9995)
        scale++;
    double value = (double)exact / scale->size;
    int decimals = scale->size == 1 || ABS(value) >= 99.95 ? 0 : ABS(value) >= 9.995 ? 1 : 2;
    return exact == 0 ? "0" : arena_printf(arena, "%.*f%s", decimals, value, scale->name);
}

const char *duration_format(struct arena *arena, amount ns)
{
    static const struct scale scales[] = {{"h", 3600e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}};
    return format_scaled(arena, ns, scales);
}

const char *size_format(struct arena *arena, amount bytes)
{
    static const struct scale scales[] = {
        {"TiB", 0x1p40}, {"GiB", 0x1p30}, {"MiB", 0x1p20}, {"KiB", 0x1p10}, {"B", 1}};
    return format_scaled(arena, bytes, scales);
}
