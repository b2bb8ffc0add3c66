#include "base/notice.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/base.h"

#define PREFIX "emberline: "

enum {
    UNUSED,
    BEING_WRITTEN,
    POSTED,
    PRINTED
};

static struct notice {
    atomic_int state;
    size_t bytes; /* A host's ThreadSanitizer would see a strlen, but not the state that orders it. */
    char line[1024];
} notices[NOTICE_KINDS];

struct event notice_board;

static struct {
    _Atomic dev_t device;
    _Atomic ino_t inode;
} known_stderr;

static bool notice_advance(struct notice *notice, int from, int to)
{
    return PEEK(notice->state) == from && atomic_compare_exchange_strong(&notice->state, &from, to);
}

void notice_post(enum notice_kind kind, const char *format, ...)
{
    struct notice *notice = &notices[kind];
    if (!notice_advance(notice, UNUSED, BEING_WRITTEN))
        return;

    char *text = stpcpy(notice->line, PREFIX);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof notice->line - sizeof PREFIX, format, arguments);
    va_end(arguments);
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            *text = '?';
    notice->bytes = (size_t)(stpcpy(text, "\n") - notice->line);
    atomic_store(&notice->state, POSTED);
    event_post(&notice_board);
}

void notice_remember_stderr(void)
{
    struct stat file = {0};
    fstat(STDERR_FILENO, &file);
    POKE(known_stderr.device, file.st_dev);
    POKE(known_stderr.inode, file.st_ino);
}

/* A host may close it and reuse the number for its data. A write to a full pipe would block, and
 * one to a closed pipe raise SIGPIPE. */
static bool stderr_is_ready(void)
{
    struct stat file;
    if (fstat(STDERR_FILENO, &file) != 0 || file.st_dev != PEEK(known_stderr.device) ||
        file.st_ino != PEEK(known_stderr.inode))
        return false;
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    return syscall(SYS_ppoll, &stream, 1, &(struct timespec){0}, NULL, 0) == 1 && stream.revents == POLLOUT;
}

bool notice_print(void)
{
    bool is_all = true;
    /* Bare system calls: stdio has the host's locks, and the wrappers are cancellation points. */
    for (struct notice *notice = notices; notice < notices + NOTICE_KINDS; notice++) {
        if (PEEK(notice->state) == POSTED && stderr_is_ready() && notice_advance(notice, POSTED, PRINTED))
            syscall(SYS_write, STDERR_FILENO, notice->line, notice->bytes);
        is_all &= PEEK(notice->state) != POSTED;
    }
    return is_all;
}

void notice_reset(enum notice_kind kind)
{
    atomic_store(&notices[kind].state, UNUSED);
}
