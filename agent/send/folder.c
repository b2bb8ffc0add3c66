#include "send/transport.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

static int open_folder(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777);
    }
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return -1;
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Returns an errno value. */
static int write_file(int folder, const char *name, mode_t mode, const struct upload *upload)
{
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0)
        return errno;
    int error = 0;
    for (size_t done = 0; done < upload->size_bytes && !error;) {
        ssize_t written = write(file, upload->body + done, upload->size_bytes - done);
        if (written < 0)
            error = errno;
        else
            done += (size_t)written;
    }
    return close(file) != 0 && !error ? errno : error;
}

int folder_write_whole(int folder, const char *name, mode_t mode, const struct upload *upload)
{
    char partial_name[NAME_MAX];
    snprintf(partial_name, sizeof partial_name, ".%s.partial", name);
    int error = write_file(folder, partial_name, mode, upload);
    if (!error && renameat(folder, partial_name, folder, name) != 0)
        error = errno;
    if (error)
        unlinkat(folder, partial_name, 0);
    return error;
}

struct delivery folder_write(const char *folder, const struct upload *upload)
{
    char name[64];
    snprintf(name, sizeof name, "%" PRIu64 "-%016" PRIx64 ".ember", upload->start_unix_ns / MILLISECOND_NS,
             upload->id[0]);
    int descriptor = open_folder(folder);
    /* Profiles hold the host's own values, so others may not read them. */
    int error = descriptor < 0 ? errno : folder_write_whole(descriptor, name, 0640, upload);
    if (descriptor >= 0)
        close(descriptor);

    struct delivery delivery = {.result = error ? DELIVERY_MISROUTED : DELIVERY_DONE};
    if (error)
        snprintf(delivery.reason, sizeof delivery.reason, "cannot write to %s: %s", folder,
                 strerrordesc_np(error));
    return delivery;
}
