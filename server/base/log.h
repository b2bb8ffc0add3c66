/* The server's log, on standard error. Whatever collects it adds the time. */
#pragma once

#include <glib.h>

/* Writes one line, whatever the arguments hold. Any thread. */
G_GNUC_PRINTF(1, 2) void log_line(const char *format, ...);

/* For what each of a service's uploads would repeat. */
void log_warning_once(const char *service, const char *warning);
