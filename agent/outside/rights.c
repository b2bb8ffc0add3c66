#include "outside/rights.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/kernel.h"

/* What follows a heading, or NULL. The kernel escapes any line break in a process's name. */
static char *field(char *text, const char *heading)
{
    char *line = strstr(text, heading);
    return line ? line + strlen(heading) : NULL;
}

bool rights_read(int folder, struct rights *rights)
{
    char text[4 * KIB];
    int file = openat(folder, "status", O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, sizeof text - 1);
    if (file >= 0)
        close(file);
    text[MAX(length, 0)] = '\0';
    char *user = field(text, "\nUid:\t"), *group = field(text, "\nGid:\t"), *at = field(text, "\nGroups:\t");
    if (!user || !group || !at)
        return false;

    *rights =
        (struct rights){.user = (uid_t)strtoul(user, &user, 10), .group = (gid_t)strtoul(group, NULL, 10)};
    rights->effective_user = (uid_t)strtoul(user, NULL, 10);
    while (*at >= '0' && *at <= '9' && rights->group_count < ARRAY_LEN(rights->groups)) {
        gid_t number = (gid_t)strtoul(at, &at, 10);
        if (*at != ' ' && *at != '\n') /* It has been cut short. */
            break;
        rights->groups[rights->group_count++] = number;
        at++;
    }
    return true;
}

bool rights_drop_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return KERNEL(capset, &header, none) == 0;
}

/* Not the C library's functions, which would change every thread. The calls that set the ids for files report
 * no failure, but return the id that was in force. */
bool rights_assume(const struct rights *rights)
{
    bool has_groups = KERNEL(setgroups, rights->group_count, rights->groups) == 0;
    KERNEL(setfsgid, rights->group);
    KERNEL(setfsuid, rights->user);
    has_groups &= (gid_t)KERNEL(setfsgid, -1) == rights->group;
    return (uid_t)KERNEL(setfsuid, -1) == rights->user && (has_groups || rights->user == geteuid()) &&
           rights_drop_capabilities();
}
