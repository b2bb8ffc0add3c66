#include "threads/tasks.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int task_folder = -1;

void tasks_open(void)
{
    task_folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void tasks_after_fork(void)
{
    task_folder = -1;
}

void tasks_close(void)
{
    if (task_folder >= 0)
        close(task_folder);
    task_folder = -1;
}

unsigned tasks_count(void)
{
    struct stat folder;
    return fstat(task_folder, &folder) == 0 && folder.st_nlink > 2 ? (unsigned)folder.st_nlink - 2 : 0;
}

void tasks_list(void (*visit)(void *context, pid_t tid), void *context)
{
    alignas(struct dirent64) char entries[8192];
    int folder = openat(task_folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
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

/* Reads a file of one line, less its newline. The text is empty if that cannot be done. */
static void read_line(pid_t tid, const char *name, char *text, size_t size)
{
    char path[32];
    snprintf(path, sizeof path, "%d/%s", tid, name);
    int file = openat(task_folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, size);
    text[length > 0 ? length - 1 : 0] = '\0';
    if (file >= 0)
        close(file);
}

void tasks_read_name(pid_t tid, char name[THREAD_NAME_BYTES])
{
    read_line(tid, "comm", name, THREAD_NAME_BYTES);
}

bool tasks_main_has_exited(void)
{
    char text[64];
    read_line(getpid(), "stat", text, sizeof text);
    const char *after_name = strrchr(text, ')');
    return after_name && strncmp(after_name, ") Z", 3) == 0;
}

enum task_state tasks_read_state(pid_t tid, struct registers *registers)
{
    /* "running"; or a system call's number and six arguments, or -1; and then sp and pc. */
    char text[256], *at = text;
    read_line(tid, "syscall", text, sizeof text);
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
