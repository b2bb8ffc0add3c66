#include "run/preflight.h"

#include <endian.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "program.h"

/* One more step than the kernel takes, for env. */
#define MAX_INTERPRETERS (PROGRAM_MAX_INTERPRETERS + 1)

/* Root gains nothing by them. Under no_new_privs, the effective flag still counts as a gain. */
static bool gains_capabilities(const char *path, bool may_gain)
{
    struct vfs_ns_cap_data file = {0};
    if (getuid() == 0 || getxattr(path, "security.capability", &file, sizeof file) <= 0)
        return false;
    return (le32toh(file.magic_etc) & VFS_CAP_FLAGS_EFFECTIVE) ||
           (may_gain && (file.data[0].permitted || file.data[1].permitted));
}

/* When a program gains privileges, its loader ignores LD_PRELOAD. */
static const char *privilege_gained(const char *path)
{
    struct stat file;
    struct statvfs mount;
    if (stat(path, &file) != 0 || statvfs(path, &mount) != 0 || (mount.f_flag & ST_NOSUID))
        return NULL;
    bool may_gain = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
    if (may_gain && (file.st_mode & S_ISUID) && file.st_uid != getuid())
        return "is setuid";
    if (may_gain && (file.st_mode & S_ISGID) && (file.st_mode & S_IXGRP) && file.st_gid != getgid())
        return "is setgid";
    return gains_capabilities(path, may_gain) ? "has file capabilities" : NULL;
}

static const char *next_word(char **line)
{
    return strtok_r(NULL, " \t", line);
}

/* Sees through "#!/usr/bin/env NAME". */
static const char *find_interpreter(struct arena *arena, const struct program *script)
{
    char *line = arena_text(arena, script->arguments);
    const char *interpreter = arena_text(arena, script->interpreter), *name = next_word(&line);
    if (g_strcmp0(name, "-S") == 0)
        name = next_word(&line);
    bool is_env = name && strcmp(basename(interpreter), "env") == 0 && *name != '-' && !strchr(name, '=');
    return is_env ? name : interpreter;
}

static const char *find_program(struct arena *arena, const char *name)
{
    const char *path = arena_own(arena, g_find_program_in_path(name), g_free);
    return path && g_file_test(path, G_FILE_TEST_IS_REGULAR) ? path : NULL;
}

/* The file that the kernel ends up loading, or NULL. */
static const char *find_binary(struct arena *arena, const char *path, struct program *out)
{
    for (int depth = 0; path && depth <= MAX_INTERPRETERS; depth++) {
        program_read(AT_FDCWD, path, out);
        if (out->kind != PROGRAM_SCRIPT)
            return path;
        path = find_program(arena, find_interpreter(arena, out));
    }
    return NULL;
}

static const char *find_fault(struct arena *arena, const char *path, const struct program *program)
{
    switch (program->kind) {
    case PROGRAM_STATIC:
        return "is statically linked";
    case PROGRAM_OTHER_MACHINE:
        return "is built for another architecture";
    case PROGRAM_OTHER_LOADER:
        return *program->interpreter
                   ? arena_printf(arena, "uses another C library (%s)", program->interpreter)
                   : "is the loader of another C library";
    default:
        return privilege_gained(path);
    }
}

static enum obstacle obstacle_of(const char *path, const struct program *program)
{
    if (program->kind == PROGRAM_OTHER_MACHINE || program->kind == PROGRAM_OTHER_LOADER)
        return program->kind == PROGRAM_OTHER_MACHINE ? OBSTACLE_MACHINE : OBSTACLE_LOADER;
    if (privilege_gained(path))
        return OBSTACLE_PRIVILEGE;
    return program->kind == PROGRAM_STATIC ? OBSTACLE_STATIC : OBSTACLE_NONE;
}

struct preflight preflight_check(struct arena *arena, const char *command)
{
    struct preflight preflight = {.path = find_program(arena, command)};
    struct program program;
    const char *binary = find_binary(arena, preflight.path, &program);
    if (!binary)
        return preflight;
    preflight.obstacle = obstacle_of(binary, &program);
    const char *fault = find_fault(arena, binary, &program);
    if (fault && binary == preflight.path)
        preflight.reason = arena_printf(arena, "%s %s", binary, fault);
    else if (fault)
        preflight.reason =
            arena_printf(arena, "%s is a script, and its interpreter %s %s", preflight.path, binary, fault);
    return preflight;
}
