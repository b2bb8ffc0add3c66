/* Where launchers keep the debug files that they have taken from debuginfod, and collectors find them. The
 * folder is laid out as /usr/lib/debug is. A file appears there whole, after its build id has been checked,
 * and after its dwz supplement. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEBUGINFOD_VARIABLE "DEBUGINFOD_URLS"

static inline bool debuginfod_is_wanted(void)
{
    const char *urls = getenv(DEBUGINFOD_VARIABLE);
    return urls && urls[strspn(urls, " \t\n")];
}

/* Returns false if the user has no folder for caches. */
static inline bool debug_cache_find_folder(char folder[PATH_MAX])
{
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (caches && *caches == '/')
        return snprintf(folder, PATH_MAX, "%s/emberline/debug", caches) < PATH_MAX;
    return home && *home == '/' && snprintf(folder, PATH_MAX, "%s/.cache/emberline/debug", home) < PATH_MAX;
}

/* Under sudo, HOME may be another user's. */
static inline bool debug_cache_is_ours(const char *folder)
{
    struct stat status;
    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}
