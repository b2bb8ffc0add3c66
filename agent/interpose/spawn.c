/* The ways to start a program in which the C library makes the exec itself, out of reach of its wrapper. */
#include <fcntl.h>
#include <gnu/lib-names.h>

#include "base/kernel.h"
#include "confine/child.h"
#include "elf/dynamic.h"
#include "elf/versions.h"
#include "interpose/interpose.h"

struct spawn {
    struct child child; /* first */
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    char *const *arguments;
    __typeof__(posix_spawn) *function;
};

/* An element of posix_spawn_file_actions_t, which glibc declares but does not define for others. */
struct __spawn_action {
    int kind;
    union {
        const char *path;
        int file;
        char largest[24];
    };
};

enum {
    ACTION_CHDIR = 3,
    ACTION_FCHDIR,
};

static int open_childs_folder(const struct child *child)
{
    const posix_spawn_file_actions_t *actions = ((const struct spawn *)child)->actions;
    int folder = AT_FDCWD;
    for (int i = 0; actions && i < actions->__used; i++) {
        const struct __spawn_action *action = &actions->__actions[i];
        if (action->kind != ACTION_CHDIR && action->kind != ACTION_FCHDIR)
            continue;
        bool has_path = action->kind == ACTION_CHDIR;
        int next = (int)KERNEL(openat, has_path ? folder : action->file, has_path ? action->path : ".",
                               O_PATH | O_CLOEXEC);
        if (folder >= 0)
            KERNEL(close, folder);
        folder = next;
    }
    return folder;
}

/* Before glibc 2.15 these functions gave a file with no "#!" line to the shell, and they still do for a
 * caller that was linked then. Our wrappers have no version, so they get such callers too. */
#define OLD_VERSION "GLIBC_2.2.5"

static void *definition_for(uintptr_t caller, const char *name, void *newest)
{
    static _Atomic uintptr_t last_modern_caller;
    if (caller == LOAD_RELAXED(last_modern_caller))
        return newest;
    const struct link_map *file = link_map_at(caller);
    if (file && versions_imports(file, LIBC_SO, name, OLD_VERSION))
        return dlvsym(RTLD_NEXT, name, OLD_VERSION);
    STORE_RELAXED(last_modern_caller, caller);
    return newest;
}

static int start_spawn(const struct child *child, char *const environment[])
{
    const struct spawn *spawn = (const struct spawn *)child;
    return spawn->function(spawn->pid, child->path, spawn->actions, spawn->attributes, spawn->arguments,
                           environment);
}

#define WRAP_SPAWN(name, searches)                                                                           \
    WRAPPER int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,                \
                     const posix_spawnattr_t *attributes, char *const arguments[],                           \
                     char *const environment[])                                                              \
    {                                                                                                        \
        pid_t unwanted;                                                                                      \
        void *function = definition_for((uintptr_t)__builtin_return_address(0), #name, NEXT(name));          \
        pid = pid ? pid : &unwanted;                                                                         \
        struct child child = {AT_FDCWD, path, searches, environment, start_spawn, open_childs_folder, pid};  \
        return child_start(&(struct spawn){child, pid, actions, attributes, arguments, function}.child);     \
    }

WRAP_SPAWN(posix_spawn, false)
WRAP_SPAWN(posix_spawnp, true)

WRAPPER int system(const char *command)
{
    child_prepare_shell();
    return NEXT(system)(command);
}

WRAPPER FILE *popen(const char *command, const char *mode)
{
    child_prepare_shell();
    return NEXT(popen)(command, mode);
}
