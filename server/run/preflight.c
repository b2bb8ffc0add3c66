#include "run/preflight.h"

#include <endian.h>
#include <fcntl.h>
#include <gelf.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel's limits on "#!" lines, and one more step for env. */
#define SCRIPT_LINE_BYTES 256
#define MAX_INTERPRETERS 6

struct executable {
    GElf_Ehdr header;
    const char *loader; /* NULL if it is static. */
};

static const char *find_loader(struct arena *arena, Elf *elf)
{
    size_t count = 0;
    elf_getphdrnum(elf, &count);
    GElf_Phdr segment;
    for (int i = 0; (size_t)i < count && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_INTERP || segment.p_filesz > PATH_MAX)
            continue;
        const Elf_Data *path =
            elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE);
        return path ? arena_copy(arena, path->d_buf, path->d_size) : NULL;
    }
    return NULL;
}

static bool executable_read(struct arena *arena, const char *path, struct executable *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    bool is_elf = gelf_getehdr(elf, &out->header);
    out->loader = is_elf ? find_loader(arena, elf) : NULL;
    elf_end(elf);
    close(fd);
    return is_elf;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat left, right;
    return stat(one, &left) == 0 && stat(other, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

/* The agent was built with this program, and so suits the same machine and the same loader. */
static const char *check_linking(struct arena *arena, const char *path, bool *rejects_preload)
{
    struct executable theirs, ours;
    if (!executable_read(arena, path, &theirs) || !executable_read(arena, "/proc/self/exe", &ours) ||
        !ours.loader || is_same_file(path, ours.loader))
        return NULL;
    *rejects_preload = theirs.header.e_machine != ours.header.e_machine ||
                       theirs.header.e_ident[EI_CLASS] != ours.header.e_ident[EI_CLASS];
    if (*rejects_preload)
        return "is built for another architecture";
    if (!theirs.loader)
        return "is statically linked";
    *rejects_preload = !is_same_file(theirs.loader, ours.loader);
    return *rejects_preload ? arena_printf(arena, "uses another C library (%s)", theirs.loader) : NULL;
}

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

/* NULL if the file is not a script. Sees through "#!/usr/bin/env NAME". */
static const char *find_interpreter(struct arena *arena, const char *path)
{
    char *line = ARENA_NEW(arena, char, SCRIPT_LINE_BYTES + 1);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    bool is_script = read(fd, line, SCRIPT_LINE_BYTES) > 2 && g_str_has_prefix(line, "#!");
    close(fd);
    if (!is_script)
        return NULL;
    line[strcspn(line, "\n")] = '\0';
    line += 2;
    const char *interpreter = next_word(&line), *name = next_word(&line);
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
static const char *find_binary(struct arena *arena, const char *path)
{
    for (int depth = 0; path && depth <= MAX_INTERPRETERS; depth++) {
        const char *interpreter = find_interpreter(arena, path);
        if (!interpreter)
            return path;
        path = find_program(arena, interpreter);
    }
    return NULL;
}

struct preflight preflight_check(struct arena *arena, const char *command)
{
    struct preflight preflight = {.path = find_program(arena, command)};
    const char *binary = find_binary(arena, preflight.path);
    if (!binary)
        return preflight;
    const char *fault = check_linking(arena, binary, &preflight.rejects_preload);
    if (!fault)
        fault = privilege_gained(binary);
    if (fault && binary == preflight.path)
        preflight.reason = arena_printf(arena, "%s %s", binary, fault);
    else if (fault)
        preflight.reason =
            arena_printf(arena, "%s is a script, and its interpreter %s %s", preflight.path, binary, fault);
    return preflight;
}
