#include "base/text.h"

#include <stdbool.h>
#include <string.h>

static bool is_printable(gunichar c)
{
    bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    bool breaks_or_reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    bool outside_xml = c == 0xfffe || c == 0xffff;
    return !control && !breaks_or_reorders && !outside_xml && g_unichar_validate(c);
}

static size_t printable_prefix(const char *bytes, size_t size)
{
    size_t at = 0;
    while (at < size) {
        if (bytes[at] >= ' ' && bytes[at] <= '~')
            at++;
        else if (is_printable(g_utf8_get_char_validated(bytes + at, (gssize)(size - at))))
            at = g_utf8_next_char(bytes + at) - bytes;
        else
            break;
    }
    return at;
}

void text_append_printable(GString *out, const char *bytes, size_t size)
{
    for (const char *end = bytes + size; bytes < end;) {
        size_t clean = printable_prefix(bytes, end - bytes);
        g_string_append_len(out, bytes, (gssize)clean);
        bytes += clean;
        if (bytes < end)
            g_string_append_printf(out, "\\x%02x", (unsigned char)*bytes++);
    }
}

const char *text_printable(struct arena *arena, const char *text)
{
    size_t size = strlen(text);
    if (printable_prefix(text, size) == size)
        return text;
    GString *out = arena_string(arena);
    text_append_printable(out, text, size);
    return out->str;
}

const char *text_excerpt(struct arena *arena, const char *bytes, size_t size)
{
    const size_t half = 40;
    GString *out = arena_string(arena);
    if (size > 2 * half) {
        text_append_printable(out, bytes, half);
        g_string_append(out, "...");
        bytes += size - half;
        size = half;
    }
    text_append_printable(out, bytes, size);
    return out->str;
}

const char *text_hex(struct arena *arena, const void *bytes, size_t size)
{
    char *hex = ARENA_NEW(arena, char, 2 * size + 1);
    for (size_t i = 0; i < 2 * size; i++)
        hex[i] = "0123456789abcdef"[((const unsigned char *)bytes)[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return hex;
}

size_t text_unhex(const char *text, unsigned char *bytes, size_t capacity)
{
    size_t size = 0;
    for (; size < capacity && g_ascii_isxdigit(text[0]) && g_ascii_isxdigit(text[1]); text += 2)
        bytes[size++] = g_ascii_xdigit_value(text[0]) << 4 | g_ascii_xdigit_value(text[1]);
    return *text ? 0 : size;
}

const char *text_fold_case(struct arena *arena, const char *text)
{
    return arena_own(arena, g_str_is_ascii(text) ? g_ascii_strdown(text, -1) : g_utf8_casefold(text, -1),
                     g_free);
}

const char *text_list(struct arena *arena, const GArray *names)
{
    const size_t shown = MIN(names->len, 20);
    GString *out = arena_string(arena);
    for (size_t i = 0; i < shown; i++)
        g_string_append_printf(out, "%s%s", i > 0 ? ", " : "", g_array_index(names, const char *, i));
    if (names->len > shown)
        g_string_append_printf(out, " and %zu more", names->len - shown);
    return shown > 0 ? out->str : "none";
}

int text_compare(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}
