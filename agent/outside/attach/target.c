#include "outside/attach/target.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/maps.h"

bool target_read(const struct target *target, uintptr_t address, void *to, size_t bytes)
{
    struct iovec local = {to, bytes}, remote = {(void *)address, bytes};
    return process_vm_readv(target->witness, &local, 1, &remote, 1, 0) == (ssize_t)bytes;
}

bool target_has_text(const struct target *target, uintptr_t address, const char *text)
{
    char found[256];
    size_t bytes = strlen(text) + 1;
    return bytes <= sizeof found && target_read(target, address, found, bytes) &&
           memcmp(found, text, bytes) == 0;
}

static bool copy(struct foreign_memory *memory, void *to, uintptr_t address, size_t bytes)
{
    return target_read((const struct target *)memory, address, to, bytes);
}

bool target_open(struct target *target, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    *target = (struct target){.memory = {copy}, .pid = pid, .witness = pid};
    target->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return target->folder >= 0;
}

void target_close(struct target *target)
{
    close(target->folder);
    free(target->spans);
}

void target_each_thread(const struct target *target, bool (*visit)(void *context, pid_t tid), void *context)
{
    int tasks = openat(target->folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (tasks < 0)
        return;
    _Alignas(struct dirent64) char entries[4 * KIB];
    bool goes_on = true;
    for (ssize_t bytes; goes_on && (bytes = getdents64(tasks, entries, sizeof entries)) > 0;)
        for (const char *at = entries; goes_on && at < entries + bytes;) {
            const struct dirent64 *entry = (const struct dirent64 *)at;
            pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
            goes_on = !tid || tid == target->pid || visit(context, tid);
            at += entry->d_reclen;
        }
    close(tasks);
    if (goes_on)
        visit(context, target->pid);
}

int target_open_file(const struct target *target, pid_t tid, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "task/%d/%s", tid, name);
    return openat(target->folder, path, flags | O_CLOEXEC);
}

ssize_t target_read_file(const struct target *target, pid_t tid, const char *name, void *to, size_t size)
{
    int file = target_open_file(target, tid, name, O_RDONLY);
    if (file < 0)
        return -1;
    ssize_t bytes = read(file, to, size);
    int error = bytes < 0 ? errno : EFBIG;
    close(file);
    if (bytes < 0 || (size_t)bytes == size)
        return errno = error, -1;
    ((char *)to)[bytes] = '\0';
    return bytes;
}

bool target_status(const struct target *target, pid_t tid, struct status *out)
{
    return target_read_file(target, tid, "status", out->text, sizeof out->text) > 0;
}

/* The kernel escapes a newline in the thread's name, so that cannot pose as a field. */
const char *status_text(const struct status *status, const char *name)
{
    char label[48];
    int length = snprintf(label, sizeof label, "\n%s:\t", name);
    const char *found = strstr(status->text, label);
    return found ? found + length : "";
}

uint64_t status_number(const struct status *status, const char *name, int base)
{
    return strtoull(status_text(status, name), NULL, base);
}

static void add_span(void *context, struct region region)
{
    struct target *target = context;
    if (target->span_count == target->span_capacity) {
        size_t capacity = MAX(256, 2 * target->span_capacity);
        struct span *spans = reallocarray(target->spans, capacity, sizeof *spans);
        if (!spans)
            return;
        target->spans = spans;
        target->span_capacity = capacity;
    }
    bool is_main_stack = region.path && strcmp(region.path, "[stack]") == 0;
    target->spans[target->span_count++] =
        (struct span){region.end, region.start, region.protection, is_main_stack};
}

/* A thread that has exited lists no mappings. */
static bool read_spans(void *context, pid_t tid)
{
    struct target *target = context;
    char path[48];
    snprintf(path, sizeof path, "task/%d/maps", tid);
    int result = maps_each_in(target->folder, path, add_span, target);
    target->witness = tid;
    errno = result == -EACCES || result == -EPERM ? EPERM : ESRCH;
    return !target->span_count;
}

bool target_refresh(struct target *target)
{
    target->span_count = 0;
    if (read_spans(target, target->pid))
        target_each_thread(target, read_spans, target);
    return target->span_count > 0;
}

const struct span *target_span_at(const struct target *target, uintptr_t address)
{
    size_t index = lower_bound(target->spans, target->span_count, sizeof *target->spans, address + 1);
    const struct span *span = index < target->span_count ? &target->spans[index] : NULL;
    return span && span->start <= address && address < span->end ? span : NULL;
}

/* Every memfd is on one device, which holds no file that has a name. */
static bool is_memfd(int file)
{
    struct stat theirs, ours;
    int model = memfd_create("model", MFD_CLOEXEC);
    bool is_alike = model >= 0 && fstat(model, &ours) == 0 && fstat(file, &theirs) == 0 &&
                    S_ISREG(theirs.st_mode) && theirs.st_dev == ours.st_dev;
    if (model >= 0)
        close(model);
    return is_alike;
}

/* The host may put any file at that number, and our rights may be greater than its own. So the file is first
 * held without being opened. */
int target_open_memfd(const struct target *target, pid_t tid, int descriptor)
{
    char path[48];
    snprintf(path, sizeof path, "fd/%d", descriptor);
    int held = target_open_file(target, tid, path, O_PATH);
    if (held < 0)
        return -1;
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d", held);
    int file = is_memfd(held) ? open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK) : -1;
    close(held);
    return file;
}

/* Before Linux 6.9 a pidfd stands for the first thread, which has no descriptors once it has exited. */
int target_share_descriptor(const struct target *target, pid_t tid, int descriptor)
{
    const int of_thread = O_EXCL;
    int handle = (int)syscall(SYS_pidfd_open, tid, of_thread);
    if (handle < 0 && (handle = (int)syscall(SYS_pidfd_open, target->pid, 0)) < 0)
        return -1;
    int file = (int)syscall(SYS_pidfd_getfd, handle, descriptor, 0);
    close(handle);
    return file;
}
