#include "outside/attach/outcome.h"

#include <stdarg.h>
#include <stdio.h>

bool outcome_fail(struct outcome *out, enum inject_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->reason, sizeof out->reason, format, arguments);
    va_end(arguments);
    out->status = status;
    return false;
}
