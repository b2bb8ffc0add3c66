/* Paths are followed a name at a time. openat2 could do that, but older kernels lack it, and some container
 * runtimes refuse it. */
#include "outside/safe_open.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40, /* as in the kernel */
    MOST_DEPTH = 64,
};

struct walk {
    /* From the root down. ".." goes back to one of these, so that no renaming can lead it outside. */
    int handles[MOST_DEPTH];
    unsigned depth, links;
    char path[2 * PATH_MAX], *rest; /* the rest is kept at the end, so that a link can be put before it */
};

static bool is_kernels_own(int handle)
{
    struct statfs system;
    return fstatfs(handle, &system) != 0 || system.f_type == PROC_SUPER_MAGIC ||
           system.f_type == SYSFS_MAGIC || system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC;
}

int safe_open_handle(int handle, enum access access)
{
    struct stat status;
    if (fstat(handle, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size ||
        (access == ACCESS_PUBLIC && !(status.st_mode & S_IROTH)) || is_kernels_own(handle))
        return -1;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    /* Or it would wait for whoever holds a lease. */
    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static void go_up_to(struct walk *walk, unsigned depth)
{
    while (walk->depth > depth)
        close(walk->handles[walk->depth--]);
}

static bool put_first(struct walk *walk, const char *path, size_t length)
{
    if (length >= (size_t)(walk->rest - walk->path))
        return false;
    *--walk->rest = '/';
    walk->rest = memcpy(walk->rest - length, path, length);
    return true;
}

static bool follow_link(struct walk *walk)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(walk->handles[walk->depth], "", target, sizeof target);
    if (length <= 0 || ++walk->links > MOST_LINKS)
        return false;
    go_up_to(walk, *target == '/' ? 0 : walk->depth - 1);
    return put_first(walk, target, (size_t)length);
}

static bool step(struct walk *walk, const char *name, enum access access)
{
    if (!*name || strcmp(name, ".") == 0)
        return true;
    if (strcmp(name, "..") == 0) {
        go_up_to(walk, walk->depth - (walk->depth > 0));
        return true;
    }
    int handle = walk->depth + 1 < MOST_DEPTH
                     ? openat(walk->handles[walk->depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                     : -1;
    if (handle < 0)
        return false;
    walk->handles[++walk->depth] = handle;
    struct stat status;
    if (fstat(handle, &status) != 0)
        return false;
    if (S_ISLNK(status.st_mode))
        return follow_link(walk);
    return access != ACCESS_PUBLIC || !S_ISDIR(status.st_mode) || status.st_mode & S_IXOTH;
}

int safe_open_in(int root, const char *path, enum access access)
{
    struct walk walk = {.handles = {root}};
    walk.rest = walk.path + sizeof walk.path - 1;
    bool is_found = put_first(&walk, path, strlen(path));
    while (is_found && *walk.rest)
        is_found = step(&walk, strsep(&walk.rest, "/"), access);
    int file = is_found ? safe_open_handle(walk.handles[walk.depth], access) : -1;
    go_up_to(&walk, 0);
    return file;
}
