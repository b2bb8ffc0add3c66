/* Makes instrumented code call the agent's hooks, where the loader has bound it to glibc's empty ones. It
 * does that whenever glibc comes first in its order: in every plug-in that brings the agent with it, and in a
 * program that is linked with -lc before the agent. _exit and exec are bound to the agent's
 * wrappers likewise. What anyone else has defined is left alone. */
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <string.h>

#include "base/warning.h"
#include "elf/dynamic.h"
#include "interpose/interpose.h"
#include "record/hooks.h"

/* `found` is what the loader has given the agent itself for that name. */
#define REBIND(function, agents)                                                                             \
    {                                                                                                        \
        .name = #function, .found = (void (*)(void))(function), .own = (void (*)(void))(agents)              \
    }

static struct hook {
    const char *name;
    void (*found)(void), (*own)(void);
    _Atomic uintptr_t glibcs; /* 0 unless that is the one that the loader finds */
} hooks[] = {
    REBIND(__cyg_profile_func_enter, hook_own_enter),
    REBIND(__cyg_profile_func_exit, hook_own_exit),
    /* Without these, a worker that the host has forked would end with its counts unsent. */
    REBIND(_exit, wrapped_exit),
    REBIND(_Exit, wrapped_exit),
    REBIND(execve, wrapped_execve),
    REBIND(execv, wrapped_execv),
    REBIND(execvp, wrapped_execvp),
    /* Without these, a filter could kill the host for one of the agent's system calls. */
    REBIND(prctl, wrapped_prctl),
    REBIND(syscall, wrapped_syscall),
};

struct rebinding {
    const struct link_map *only; /* or NULL for every file */
    bool has_changed_another;
};

static const struct hook *hook_named(const char *name)
{
    for (const struct hook *hook = hooks; hook < hooks + ARRAY_LEN(hooks); hook++)
        if (LOAD_RELAXED(hook->glibcs) && strcmp(name, hook->name) == 0)
            return hook;
    return NULL;
}

static void rebind_slots(struct rebinding *rebinding, const struct dl_phdr_info *file,
                         const struct dynamic *dynamic, struct relocations table)
{
    for (size_t i = 0; i < table.count; i++) {
        const Elf64_Sym *symbol = &dynamic->symbols[ELF64_R_SYM(table.first[i].r_info)];
        const struct hook *hook = hook_named(dynamic->strings + symbol->st_name);
        uintptr_t slot = file->dlpi_addr + table.first[i].r_offset;
        if (!hook || slot % sizeof slot)
            continue;
        /* Until its first call, a lazy slot leads to a stub in the same file. */
        uintptr_t bound = LOAD_RELAXED(*(_Atomic uintptr_t *)slot);
        bool is_unbound =
            link_map_at(bound) == link_map_at(slot) && bound != file->dlpi_addr + symbol->st_value;
        if (bound != LOAD_RELAXED(hook->glibcs) && !is_unbound)
            continue;
        if (dynamic_overwrite(file, slot, (uintptr_t)hook->own))
            rebinding->has_changed_another |= link_map_at(slot) != link_map_at((uintptr_t)hook->own);
        else if (strstr(hook->name, "profile"))
            warning_post(
                WARNING_NO_HOOKS,
                "calls in %s are not being counted, because they go to glibc's empty hooks, which cannot be "
                "changed (%s). Preload the agent",
                *file->dlpi_name ? file->dlpi_name : "the program", strerrordesc_np(errno));
    }
}

static int rebind_file(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    struct rebinding *rebinding = context;
    struct dynamic dynamic;
    if ((!rebinding->only || rebinding->only->l_addr == file->dlpi_addr) && dynamic_of(file, &dynamic)) {
        rebind_slots(rebinding, file, &dynamic, dynamic.data);
        rebind_slots(rebinding, file, &dynamic, dynamic.calls);
    }
    return 0;
}

bool rebind_all(void)
{
    const struct link_map *glibc = link_map_at((uintptr_t)gnu_get_libc_version());
    if (link_map_at((uintptr_t)hooks->found) != glibc)
        return false;
    for (struct hook *hook = hooks; hook < hooks + ARRAY_LEN(hooks); hook++)
        STORE_RELAXED(hook->glibcs,
                      link_map_at((uintptr_t)hook->found) == glibc ? (uintptr_t)hook->found : 0);
    struct rebinding rebinding = {0};
    dl_iterate_phdr(rebind_file, &rebinding);
    return rebinding.has_changed_another;
}

void rebind_library(uintptr_t address)
{
    if (LOAD_RELAXED(hooks->glibcs))
        dl_iterate_phdr(rebind_file, &(struct rebinding){.only = link_map_at(address)});
}
