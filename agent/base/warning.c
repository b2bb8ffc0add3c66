#include "base/warning.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/kernel.h"

#define PREFIX "emberline: "

enum {
    UNUSED,
    BEING_WRITTEN,
    POSTED,
    PRINTED
};

static struct warning {
    atomic_int state;
    size_t bytes; /* A host's ThreadSanitizer would see a strlen, but not the state that orders it. */
    char line[1024];
} warnings[WARNING_KINDS];

struct event warning_posted;
atomic_bool warning_prints_at_once;

static struct {
    _Atomic dev_t device;
    _Atomic ino_t inode;
} known_stderr;

static bool warning_advance(struct warning *warning, int from, int to)
{
    return LOAD_RELAXED(warning->state) == from && atomic_compare_exchange_strong(&warning->state, &from, to);
}

void warning_post(enum warning_kind kind, const char *format, ...)
{
    struct warning *warning = &warnings[kind];
    if (!warning_advance(warning, UNUSED, BEING_WRITTEN))
        return;

    char *text = stpcpy(warning->line, PREFIX);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof warning->line - sizeof PREFIX, format, arguments);
    va_end(arguments);
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            *text = '?';
    warning->bytes = (size_t)(stpcpy(text, "\n") - warning->line);
    atomic_store(&warning->state, POSTED);
    if (LOAD_RELAXED(warning_prints_at_once))
        warning_print();
    else
        event_post(&warning_posted);
}

void warning_remember_stderr(void)
{
    struct stat file = {0};
    kernel_fstat(STDERR_FILENO, &file);
    STORE_RELAXED(known_stderr.device, file.st_dev);
    STORE_RELAXED(known_stderr.inode, file.st_ino);
}

/* A host may close it and reuse the number for its data. A write to a full pipe would block, and
 * one to a closed pipe raise SIGPIPE. */
static bool stderr_is_ready(void)
{
    struct stat file = {0};
    if (kernel_fstat(STDERR_FILENO, &file) != 0 || file.st_dev != LOAD_RELAXED(known_stderr.device) ||
        file.st_ino != LOAD_RELAXED(known_stderr.inode))
        return false;
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    return KERNEL(ppoll, &stream, 1, &(struct timespec){0}, NULL, 0) == 1 && stream.revents == POLLOUT;
}

bool warning_print(void)
{
    bool is_all = true;
    for (struct warning *warning = warnings; warning < warnings + WARNING_KINDS; warning++) {
        if (LOAD_RELAXED(warning->state) == POSTED && stderr_is_ready() &&
            warning_advance(warning, POSTED, PRINTED))
            KERNEL(write, STDERR_FILENO, warning->line, warning->bytes);
        is_all &= LOAD_RELAXED(warning->state) != POSTED;
    }
    return is_all;
}

void warning_reset(enum warning_kind kind)
{
    atomic_store(&warnings[kind].state, UNUSED);
}
