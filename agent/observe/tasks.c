#include "observe/tasks.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    FIELD_FLAGS = 9,
    FIELD_SYSTEM_TIME = 15,
    FLAG_FORKED_WITH_NO_EXEC = 0x40,
};

void tasks_open(struct tasks *tasks)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", tasks->pid);
    tasks->folder = open(tasks->is_self ? "/proc/self" : path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void tasks_close(struct tasks *tasks)
{
    if (tasks->folder >= 0)
        close(tasks->folder);
    tasks->folder = -1;
}

unsigned tasks_count(const struct tasks *tasks)
{
    struct stat folder;
    return fstatat(tasks->folder, "task", &folder, 0) == 0 && folder.st_nlink > 2
               ? (unsigned)folder.st_nlink - 2
               : 0;
}

void tasks_list(const struct tasks *tasks, void (*visit)(void *context, pid_t tid), void *context)
{
    alignas(struct dirent64) char entries[8192];
    int folder = openat(tasks->folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    for (ssize_t bytes; (bytes = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (char *at = entries; at < entries + bytes; at += ((struct dirent64 *)at)->d_reclen) {
            pid_t tid = (pid_t)strtol(at + offsetof(struct dirent64, d_name), NULL, 10);
            if (tid > 0)
                visit(context, tid);
        }
    }
    close(folder);
}

bool tasks_read(const struct tasks *tasks, pid_t tid, const char *name, char *text, size_t size)
{
    char path[48];
    snprintf(path, sizeof path, "task/%d/%s", tid, name);
    int file = openat(tasks->folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? -1 : read(file, text, size);
    text[length > 0 ? length - 1 : 0] = '\0';
    if (file >= 0)
        KERNEL(close, file);
    return length >= 0;
}

bool tasks_has(const struct tasks *tasks, pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "task/%d", tid);
    return tasks->is_self || KERNEL(faccessat, tasks->folder, path, F_OK) == 0;
}

bool tasks_has_gone(const struct tasks *tasks, pid_t tid)
{
    return tgkill(tasks->pid, tid, 0) != 0 && errno == ESRCH;
}

bool tasks_main_has_exited(const struct tasks *tasks)
{
    char text[64];
    tasks_read(tasks, tasks->pid, "stat", text, sizeof text);
    const char *after_name = strrchr(text, ')');
    return after_name && strncmp(after_name, ") Z", 3) == 0;
}

pid_t tasks_own_tid(const struct tasks *tasks, pid_t tid)
{
    char text[4 * KIB];
    tasks_read(tasks, tid, "status", text, sizeof text);
    char *line = strstr(text, "\nNSpid:\t");
    if (!line)
        return 0;
    *strchrnul(line + 1, '\n') = '\0';
    return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

/* Only a thread of the same process may read the CPU clock itself. */
bool tasks_read_schedule(const struct tasks *tasks, pid_t tid, struct task_clock *clock)
{
    /* The time running, the time waiting to, and the turns. A kernel that keeps none of them shows zeros. */
    char text[64], *at = text;
    struct task_clock read;
    tasks_read(tasks, tid, "schedstat", text, sizeof text);
    read.cpu_ns = strtoull(at, &at, 10);
    strtoull(at, &at, 10);
    read.turns = strtoull(at, &at, 10);
    if (read.cpu_ns || read.turns)
        *clock = read;
    return read.cpu_ns || read.turns;
}

bool tasks_read_clock(const struct tasks *tasks, pid_t tid, struct task_clock *clock)
{
    if (!tasks->is_self)
        return tasks_read_schedule(tasks, tid, clock);
    uint64_t cpu_ns = clock_thread_cpu_ns(tid);
    if (cpu_ns)
        *clock = (struct task_clock){.cpu_ns = cpu_ns};
    return cpu_ns;
}

/* Of the file "stat". They are numbered as in proc(5), where the name is the second. */
static bool read_field(const struct tasks *tasks, pid_t tid, unsigned wanted, uint64_t *number)
{
    char text[512], *at = tasks_read(tasks, tid, "stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    for (unsigned field = 2; at && field < wanted; field++)
        at = strchr(at + 1, ' ');
    if (at)
        *number = strtoull(at, NULL, 10);
    return at;
}

bool tasks_read_system_ns(const struct tasks *tasks, pid_t tid, uint64_t *system_ns)
{
    uint64_t steps = 0;
    bool is_read = read_field(tasks, tid, FIELD_SYSTEM_TIME, &steps);
    if (is_read)
        *system_ns = steps * TASKS_SYSTEM_STEP_NS;
    return is_read;
}

bool tasks_is_forked(const struct tasks *tasks)
{
    uint64_t flags = 0;
    return read_field(tasks, tasks->pid, FIELD_FLAGS, &flags) && flags & FLAG_FORKED_WITH_NO_EXEC;
}

enum task_state tasks_read_state(const struct tasks *tasks, pid_t tid, struct registers *registers)
{
    /* "running"; or a system call's number and six arguments, or -1; and then sp and pc. */
    char text[256], *at = text;
    if (!tasks_read(tasks, tid, "syscall", text, sizeof text))
        return errno == EACCES || errno == EPERM ? TASK_FORBIDDEN : TASK_HIDDEN;
    if (*text == 'r')
        return TASK_RUNNING;
    bool is_in_call = strtol(at, &at, 10) >= 0;
    uintptr_t arguments[6];
    for (size_t i = 0; is_in_call && i < ARRAY_LEN(arguments); i++)
        arguments[i] = strtoull(at, &at, 16);

    registers->known = 0;
    if (is_in_call)
        machine_load_arguments(registers, arguments);
    registers_set(registers, REGISTER_SP, strtoull(at, &at, 16));
    registers->pc = strtoull(at, &at, 16);
    registers->pc_is_exact = !is_in_call;
    return registers->pc ? TASK_ASLEEP : TASK_HIDDEN;
}
