#include "base/maps.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* "START-END rwxp OFFSET DEVICE INODE PATH" */
static struct region parse(char *line)
{
    char *rest;
    uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
    int protection = (rest[1] == 'r' ? PROT_READ : 0) | (rest[2] == 'w' ? PROT_WRITE : 0) |
                     (rest[3] == 'x' ? PROT_EXEC : 0);
    char *path = strpbrk(rest, "/["), *last_word = path ? strrchr(path, ' ') : NULL;
    bool is_deleted = last_word && strcmp(last_word, " (deleted)") == 0;
    if (is_deleted)
        *last_word = '\0';
    return (struct region){start, end, protection, path, is_deleted};
}

/* No stdio: a forked child's exit would rewind the host's descriptor of the same number. */
bool maps_each(void (*visit)(void *context, struct region region), void *context)
{
    int maps = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0)
        return false;
    char text[8 * PATH_MAX];
    size_t kept = 0;
    for (ssize_t length; (length = read(maps, text + kept, sizeof text - kept)) > 0;) {
        char *line = text, *end = text + kept + length;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
            *newline = '\0';
            visit(context, parse(line));
        }
        kept = (size_t)(end - line);
        memmove(text, line, kept);
    }
    close(maps);
    return true;
}
