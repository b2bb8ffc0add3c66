#include "query/deploys/version.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* One in 27 of git's short hashes has only digits. */
#define SHORTEST_HASH 7

/* NULL unless it starts with a number. */
static const char *find_numbers(const char *version)
{
    version += *version == 'v';
    size_t digits = strspn(version, "0123456789");
    bool is_dotted = version[digits] == '.' && g_ascii_isdigit(version[digits + 1]);
    return digits > 0 && (is_dotted || (!version[digits] && digits < SHORTEST_HASH)) ? version : NULL;
}

/* 0 once there are no more. */
static guint64 take_number(const char **text)
{
    if (!g_ascii_isdigit(**text))
        return 0;
    char *end;
    guint64 number = g_ascii_strtoull(*text, &end, 10);
    *text = end + (*end == '.');
    return number;
}

int version_compare(const char *a, const char *b)
{
    a = find_numbers(a);
    b = find_numbers(b);
    while (a && b && (g_ascii_isdigit(*a) || g_ascii_isdigit(*b))) {
        guint64 left = take_number(&a), right = take_number(&b);
        if (left != right)
            return left > right ? 1 : -1;
    }
    return 0;
}
