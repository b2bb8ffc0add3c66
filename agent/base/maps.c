#include "base/maps.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "base/kernel.h"

/* Steps over the number and the character after it. */
static uint64_t take_number(char **text, unsigned base)
{
    uint64_t number = 0;
    for (char digit; (digit = *(*text)++) >= '0' && digit != ':';)
        number = number * base + (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return number;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE PATH" */
static struct region parse(char *line)
{
    struct region region = {.start = take_number(&line, 16)};
    region.end = take_number(&line, 16);
    region.protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
                        (line[2] == 'x' ? PROT_EXEC : 0);
    line += strlen("rwxp ");
    region.file_offset = take_number(&line, 16);
    region.device = take_number(&line, 16) << 32;
    region.device |= take_number(&line, 16);
    region.inode = take_number(&line, 10);

    char *path = strpbrk(line - 1, "/["), *last_word = path ? strrchr(path, ' ') : NULL;
    region.path = path;
    if ((region.is_deleted = last_word && strcmp(last_word, " (deleted)") == 0))
        *last_word = '\0';
    return region;
}

/* No stdio: a forked child's exit would rewind the host's descriptor of the same number. */
int maps_each_in(int folder, const char *path, maps_visit *visit, void *context)
{
    long maps = KERNEL(openat, folder, path, O_RDONLY | O_CLOEXEC);
    if (maps < 0)
        return (int)maps;
    char text[PATH_MAX + 256] = "";
    size_t kept = 0;
    bool is_too_long = false; /* the line that is being read, which is left out */
    for (long length; (length = KERNEL(read, maps, text + kept, sizeof text - kept)) > 0;) {
        char *line = text, *end = text + kept + length;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
            *newline = '\0';
            if (!is_too_long)
                visit(context, parse(line));
            is_too_long = false;
        }
        kept = (size_t)(end - line) % sizeof text;
        is_too_long |= !kept && line != end;
        memmove(text, line, kept);
    }
    KERNEL(close, maps);
    return 0;
}

int maps_each(maps_visit *visit, void *context)
{
    return maps_each_in(AT_FDCWD, "/proc/thread-self/maps", visit, context);
}
