#include "run/messages.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

/* A broken stderr must not kill a process that is about to become the command. */
static void write_harmlessly(const GString *line)
{
    sigset_t broken_pipe, mask;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &mask);
    if (write(STDERR_FILENO, line->str, line->len) < 0 && errno == EPIPE)
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autoptr(GString) line = g_string_append(g_string_new(g_get_prgname()), ": ");
    text_append_printable(line, text, strlen(text));
    g_string_append_c(line, '\n');
    write_harmlessly(line);
}

const char *shell_word(struct arena *arena, const char *text)
{
    bool is_plain = !text[strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/:._-")];
    return is_plain ? text : arena_own(arena, g_shell_quote(text), g_free);
}
