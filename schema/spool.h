/* The spool: uploads that a server has not taken yet, for later agents or `emberline upload --spool` to send.
 *
 * Each user has one folder. A file in it is an upload as it would be posted, and its name says the rest: a
 * digest of the address that it is meant for, and how to date it. Neither holds a token or a password.
 * Whoever has sent a file removes it. Two may send the same one, and its id makes it count once. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sent.h"

/* The folder that holds the spools, or "off". Without it they are in TMPDIR, and without that in /tmp. */
#define SPOOL_VARIABLE "EMBERLINE_SPOOL"
#define SPOOL_PATH_FORMAT "%s/emberline-spool-%u" /* that folder, and the effective user */

#define SPOOL_MAX_BYTES ((size_t)64 << 20)
#define SPOOL_NAME_BYTES 96

/* FNV-1a. */
static inline uint64_t spool_digest(uint64_t digest, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        digest = (digest ^ (unsigned char)bytes[i]) * 0x100000001b3;
    return digest;
}

/* The digest of an upload endpoint's URL, which has a scheme. A user and password in it are left out. */
static inline uint64_t spool_address(const char *url)
{
    const char *authority = strstr(url, "://") + 3;
    const char *at = memrchr(authority, '@', strcspn(authority, "/")), *host = at ? at + 1 : authority;
    return spool_digest(spool_digest(0xcbf29ce484222325, url, (size_t)(authority - url)), host, strlen(host));
}

/* Tells this CLOCK_BOOTTIME from that of another boot or another time namespace. 0 if there is no telling. */
static inline uint64_t spool_clock(void)
{
    char boot[36];
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    bool is_read = read(file, boot, sizeof boot) == sizeof boot;
    close(file);
    struct stat namespace = {0};
    stat("/proc/thread-self/ns/time", &namespace);
    return is_read ? spool_digest(namespace.st_ino, boot, sizeof boot) : 0;
}

struct spool_name {
    uint64_t address, id;
    uint64_t clock, boot_date_ms; /* see sent.h */
};

static inline void spool_name_format(struct spool_name name, char text[SPOOL_NAME_BYTES])
{
    snprintf(text, SPOOL_NAME_BYTES, "%016" PRIx64 "-%016" PRIx64 "-%016" PRIx64 "-%016" PRIx64 ".ember",
             name.address, name.id, name.clock, name.boot_date_ms);
}

/* Returns whether it is an upload's. */
static inline bool spool_name_parse(const char *text, struct spool_name *name)
{
    const size_t field = 16 + 1;
    if (strlen(text) != 4 * field + strlen("ember") || strcmp(text + 4 * field - 1, ".ember") != 0)
        return false;
    *name = (struct spool_name){strtoull(text, NULL, 16), strtoull(text + field, NULL, 16),
                                strtoull(text + 2 * field, NULL, 16), strtoull(text + 3 * field, NULL, 16)};
    return true;
}

/* After a reboot, nothing is known of the clock that dated it, and the present one stands in. */
static inline int64_t spool_boot_date_ms(struct spool_name name, uint64_t present_clock)
{
    return name.clock && name.clock == present_clock ? (int64_t)name.boot_date_ms : boot_date_ms();
}

/* Opens the spool, with O_DIRECTORY, or a file in it. Returns -1 with errno, which is EPERM for a link and
 * for whatever is not the user's alone. */
static inline int spool_open(int folder, const char *name, int flags, struct stat *status)
{
    int file = openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    if (file < 0) {
        errno = errno == ELOOP ? EPERM : errno;
        return -1;
    }
    if (fstat(file, status) == 0 && status->st_uid == geteuid() && !(status->st_mode & 077) &&
        (flags & O_DIRECTORY || (S_ISREG(status->st_mode) && status->st_nlink <= 1)))
        return file;
    close(file);
    errno = EPERM;
    return -1;
}

static inline const char *spool_describe_error(int error)
{
    return error == EPERM ? "it is not this user's alone" : strerrordesc_np(error);
}
