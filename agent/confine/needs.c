#include "confine/needs.h"

#include <fcntl.h>
#include <gnu/lib-names.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <unistd.h>

#include "base/kernel.h"
#include "elf/dynamic.h"
#include "elf/versions.h"
#include "program.h"

#define MAX_NEEDS 8
/* Enough of a library to hold its build id. */
#define HEAD_BYTES 1024
#define CHUNK_BYTES 512
#define MAX_VERSIONS 256

static struct {
    const struct link_map *own, *glibc;
    const char *paths[MAX_NEEDS];
    size_t path_count;
} needs;

static void note_path(const char *name)
{
    for (const struct link_map *file = _r_debug.r_map; file; file = file->l_next)
        if (strcmp(basename(file->l_name), name) == 0 && needs.path_count < MAX_NEEDS)
            needs.paths[needs.path_count++] = file->l_name;
}

/* Later, another thread could be changing the list of libraries. */
__attribute__((constructor(101))) static void note_needs(void)
{
    needs.own = link_map_at((uintptr_t)note_needs);
    needs.glibc = link_map_at((uintptr_t)gnu_get_libc_version());
    const char *name;
    for (size_t i = 0; (name = versions_library(needs.own, i)); i++)
        note_path(name);
}

/* By the real user and without capabilities, unless that is root: as it will be after the exec. */
static bool is_readable(const char *path)
{
    long result = KERNEL(faccessat, AT_FDCWD, path, R_OK);
    return result == 0 || result == -ENOSYS;
}

static bool is_our_glibc(int file)
{
    char chunk[CHUNK_BYTES];
    for (size_t done = 0; done < HEAD_BYTES; done += sizeof chunk)
        if (!program_read_bytes(file, done, chunk, sizeof chunk) ||
            memcmp(chunk, (const char *)needs.glibc->l_addr + done, sizeof chunk) != 0)
            return false;
    return true;
}

static bool defines_version(int file, uint64_t offset, uint32_t hash)
{
    Elf64_Verdef version;
    for (int i = 0; i < MAX_VERSIONS && program_read_bytes(file, offset, &version, sizeof version); i++) {
        if (version.vd_hash == hash || !version.vd_next)
            return version.vd_hash == hash;
        offset += version.vd_next;
    }
    return false;
}

static bool defines_all_versions(int file)
{
    uint64_t address, offset;
    if (!program_find_dynamic(file, DT_VERDEF, &address) || !program_find_offset(file, address, &offset))
        return false;
    const Elf64_Vernaux *version = versions_first(needs.own, LIBC_SO);
    while (version && defines_version(file, offset, version->vna_hash))
        version = versions_next(version);
    return !version;
}

static bool glibc_is_new_enough(void)
{
    int file = (int)KERNEL(openat, AT_FDCWD, needs.glibc->l_name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return true; /* It is readable, so the process has no descriptor to spare. */
    bool is_new_enough = is_our_glibc(file) || defines_all_versions(file);
    KERNEL(close, file);
    return is_new_enough;
}

bool needs_are_met(const char *library)
{
    /* An earlier library's constructor is starting the program. */
    if (!needs.own)
        return true;
    const char *path = library ? library : needs.own->l_name;
    if (*path && !is_readable(path))
        return false;
    for (size_t i = 0; i < needs.path_count; i++)
        if (!is_readable(needs.paths[i]))
            return false;
    return glibc_is_new_enough();
}
