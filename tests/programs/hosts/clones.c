/* Children that no fork handler sees. */
#include <sched.h>

#include "host.h"

KEPT void in_child(void)
{
    busy();
}

/* The file that holds the process's counts, or 0. */
UNCOUNTED unsigned long shared_inode(void)
{
    char line[512];
    unsigned long found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        const char *place = strstr(line, " rw-s 00000000 ");
        if (place && strstr(line, "memfd:emberline"))
            found = strtoul(strchr(place + strlen(" rw-s 00000000 "), ' '), NULL, 10);
    }
    fclose(maps);
    return found;
}

static unsigned long parents_inode;

UNCOUNTED int be_child(void *unused)
{
    (void)unused;
    CHECK(parents_inode && shared_inode() != parents_inode);
    in_child();
    _exit(0);
}

UNCOUNTED void continue_as(pid_t child)
{
    if (child == 0)
        be_child(NULL);
    busy();
    CHECK(status_of(child) == 0);
}

KEPT void by_fork_with_no_handlers(void)
{
    continue_as(_Fork());
}

KEPT void by_system_call(void)
{
    continue_as(
        (pid_t)syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | SIGCHLD, 0L, 0L, 0L, 0L));
}

KEPT void by_function(void)
{
    stack_t stack = map_stack(1 << 20);
    continue_as(clone(be_child, (char *)stack.ss_sp + stack.ss_size, SIGCHLD, NULL));
}

UNCOUNTED int leave_at_once(void *unused)
{
    (void)unused;
    syscall(SYS_getpid);
    _exit(0);
}

/* As Chromium does, to change its root. */
KEPT void with_no_storage(void)
{
    stack_t stack = map_stack(1 << 16);
    char *top = (char *)stack.ss_sp + stack.ss_size;
    CHECK(status_of(clone(leave_at_once, top, CLONE_VM | CLONE_VFORK | CLONE_SETTLS | SIGCHLD, NULL, NULL,
                          NULL)) == 0);
    busy();
    in_child();
}

int main(int argc, char **argv)
{
    parents_inode = shared_inode();
    MODE(by_fork_with_no_handlers);
    MODE(by_system_call);
    MODE(by_function);
    MODE(with_no_storage);
    return 2;
}
