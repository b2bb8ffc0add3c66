#include "outside/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/maps.h"
#include "observe/tasks.h"
#include "record/greeting.h"

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    FIELD_PARENT = 4,
    FIELD_THREADS = 20,
    FIELD_START = 22,
    FIELD_CODE_START = 26,
    FIELD_STACK_END = 28,
};

static bool read_text(const char *path, char *text, size_t size)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    text[MAX(length, 0)] = '\0';
    if (file >= 0)
        close(file);
    return length > 0;
}

bool processes_read_status(pid_t pid, struct process_status *status)
{
    char path[32], text[KIB];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    char *name = read_text(path, text, sizeof text) ? strchr(text, '(') : NULL, *end = strrchr(text, ')');
    if (!name || !end || strlen(end) < strlen(") S "))
        return false;
    uint64_t fields[FIELD_STACK_END + 1] = {0};
    char *at = end + strlen(") S");
    for (unsigned field = FIELD_PARENT; field < ARRAY_LEN(fields); field++)
        fields[field] = strtoull(at, &at, 10);
    /* It is being reaped, and shows no parent any more. */
    if (!fields[FIELD_THREADS])
        return false;

    uint64_t since_boot_ns = fields[FIELD_START] * (SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK));
    uint64_t now_ns = clock_now_ns(), boot_ns = clock_read_ns(CLOCK_BOOTTIME);
    *status = (struct process_status){
        .parent = (pid_t)fields[FIELD_PARENT],
        .has_ended = end[2] == 'Z' && fields[FIELD_THREADS] <= 1,
        .start_ns = now_ns - MIN(boot_ns - MIN(since_boot_ns, boot_ns), now_ns),
        .code_start = fields[FIELD_CODE_START],
        .stack_end = fields[FIELD_STACK_END],
    };
    memcpy(status->name, name + 1, MIN((size_t)(end - name - 1), sizeof status->name - 1));
    return true;
}

pid_t processes_newest(void)
{
    char text[128];
    const char *last = read_text("/proc/loadavg", text, sizeof text) ? strrchr(text, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

void processes_each_between(pid_t older, pid_t newer, void (*visit)(void *context, pid_t pid), void *context)
{
    char text[32] = "";
    pid_t end = newer < older && read_text("/proc/sys/kernel/pid_max", text, sizeof text)
                    ? (pid_t)strtol(text, NULL, 10)
                    : MAX(older, newer) + 1;
    end = MAX(end, older + 1);
    for (pid_t pid = older; pid != newer;) {
        pid = (pid + 1) % end;
        /* It finds a thread only in the process that has its own id. No signal is sent. */
        long result = KERNEL(tgkill, pid, pid, 0);
        if (result == 0 || result == -EPERM)
            visit(context, pid);
    }
}

void processes_list_parents(struct table *parents)
{
    DIR *folder = opendir("/proc");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct process_status status;
        struct process_parent *row = pid > 0 && processes_read_status(pid, &status) && !status.has_ended
                                         ? table_find_or_add(parents, (uint64_t)pid)
                                         : NULL;
        if (row)
            row->parent = status.parent;
    }
    if (folder)
        closedir(folder);
}

struct search {
    struct tasks tasks;
    const char *secret;
    enum agent_sign sign;
};

static void check_region(void *context, struct region region)
{
    static const char name[] = "/memfd:" GREETING_FILE_NAME;
    struct search *search = context;
    if (region.path && strlen(region.path) == strlen(name) + GREETING_FILE_DIGITS &&
        !strncmp(region.path, name, strlen(name)))
        search->sign = strncmp(region.path + strlen(name), search->secret, GREETING_FILE_DIGITS)
                           ? SIGN_ANOTHER
                           : SIGN_OURS;
}

static void check_thread(void *context, pid_t tid)
{
    struct search *search = context;
    char name[THREAD_NAME_BYTES];
    if (tasks_read(&search->tasks, tid, "comm", name, sizeof name) && strcmp(name, "ember-keeper") == 0)
        search->sign = SIGN_ANOTHER;
}

enum agent_sign processes_find_agent(pid_t pid, const char *secret)
{
    struct search search = {{.pid = pid}, secret, SIGN_NONE};
    tasks_open(&search.tasks);
    maps_each_in(search.tasks.folder, "maps", check_region, &search);
    if (tasks_count(&search.tasks) > 1)
        tasks_list(&search.tasks, check_thread, &search);
    tasks_close(&search.tasks);
    return search.sign;
}
