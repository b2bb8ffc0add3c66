#include "base/log.h"

#include <stdio.h>

#include "base/text.h"

void log_line(const char *format, ...)
{
    SCOPED_ARENA(arena);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fputs(arena_printf(&arena, "emberline: %s\n", text_printable(&arena, message)), stderr);
}
