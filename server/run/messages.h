/* The launcher's messages. They share stderr with the command's. */
#pragma once

#include "base/arena.h"

/* One line in one write, made printable. Any thread. */
G_GNUC_PRINTF(1, 2) void say(const char *format, ...);

/* For "%zu upload%s". */
static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* As one word for a shell, with quotes only where it needs them. */
const char *shell_word(struct arena *arena, const char *text);
