#include "base/log.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/text.h"

/* How many are remembered as logged. */
#define MAX_WARNINGS 65536

void log_line(const char *format, ...)
{
    SCOPED_ARENA(arena);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fputs(arena_printf(&arena, "emberline: %s\n", text_printable(&arena, message)), stderr);
}

void log_warning_once(const char *service, const char *warning)
{
    static _Atomic guint logged[MAX_WARNINGS];
    guint digest = (31 * g_str_hash(service) + g_str_hash(warning)) * 2 + 1;
    if (atomic_exchange(&logged[digest / 2 % MAX_WARNINGS], digest) != digest)
        log_line("warning for %s: %s", service, warning);
}
