#include "program.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#define OUR_MACHINE EM_X86_64
#else
#define OUR_MACHINE EM_AARCH64
#endif

#define BLANKS " \t"
#define ENTRIES_PER_READ 16

/* The C library's own functions are cancellation points, and the host may have wrapped them. */
static long read_at(int file, uint64_t offset, void *out, size_t bytes)
{
    return syscall(SYS_pread64, file, out, bytes, offset);
}

static bool stat_at(int folder, const char *path, struct stat *out)
{
    return syscall(SYS_newfstatat, folder, path, out, AT_EMPTY_PATH) == 0;
}

bool program_read_bytes(int file, uint64_t offset, void *out, size_t bytes)
{
    return read_at(file, offset, out, bytes) == (long)bytes;
}

/* The first segment of that type. One that is loaded must also hold the address. */
static bool find_segment(int file, uint32_t type, uint64_t address, Elf64_Phdr *out)
{
    Elf64_Ehdr header;
    if (!program_read_bytes(file, 0, &header, sizeof header))
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (!program_read_bytes(file, header.e_phoff + i * sizeof *out, out, sizeof *out))
            return false;
        if (out->p_type == type && (type != PT_LOAD || address - out->p_vaddr < out->p_filesz))
            return true;
    }
    return false;
}

bool program_find_offset(int file, uint64_t address, uint64_t *offset)
{
    Elf64_Phdr segment;
    if (!find_segment(file, PT_LOAD, address, &segment))
        return false;
    *offset = address - segment.p_vaddr + segment.p_offset;
    return true;
}

bool program_find_dynamic(int file, Elf64_Sxword tag, uint64_t *value)
{
    Elf64_Phdr segment;
    Elf64_Dyn entries[ENTRIES_PER_READ];
    if (!find_segment(file, PT_DYNAMIC, 0, &segment))
        return false;
    for (uint64_t done = 0; done < segment.p_filesz; done += sizeof entries) {
        long count = read_at(file, segment.p_offset + done, entries, sizeof entries) / (long)sizeof *entries;
        for (long i = 0; i < ENTRIES_PER_READ; i++) {
            if (i >= count || entries[i].d_tag == DT_NULL)
                return false;
            *value = entries[i].d_un.d_val;
            if (entries[i].d_tag == tag)
                return true;
        }
    }
    return false;
}

static const char *our_loader(void)
{
    struct dl_find_object found;
    return _dl_find_object((void *)_r_debug.r_ldbase, &found) == 0 ? found.dlfo_link_map->l_name : "";
}

static enum program_kind kind_by_loader(int folder, const char *loader)
{
    const char *ours = our_loader();
    struct stat one, other;
    bool is_ours =
        strcmp(loader, ours) == 0 || (stat_at(folder, loader, &one) && stat_at(AT_FDCWD, ours, &other) &&
                                      one.st_dev == other.st_dev && one.st_ino == other.st_ino);
    return is_ours ? PROGRAM_OUR_LOADER : PROGRAM_OTHER_LOADER;
}

/* A loader can be run as a program, and then heeds LD_PRELOAD. It differs from a static program that can be
 * put at any address only by a flag. */
static bool is_loader(int file, const Elf64_Ehdr *header)
{
    uint64_t flags;
    return header->e_type == ET_DYN && !(program_find_dynamic(file, DT_FLAGS_1, &flags) && flags & DF_1_PIE);
}

static enum program_kind read_binary(int file, struct program *out)
{
    Elf64_Ehdr header;
    memcpy(&header, out->interpreter, sizeof header);
    memset(out->interpreter, 0, sizeof out->interpreter);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != OUR_MACHINE)
        return PROGRAM_OTHER_MACHINE;
    Elf64_Phdr segment;
    if (!find_segment(file, PT_INTERP, 0, &segment))
        return is_loader(file, &header) ? kind_by_loader(file, "") : PROGRAM_STATIC;
    read_at(file, segment.p_offset, out->interpreter, PROGRAM_LINE_BYTES);
    enum program_kind kind = kind_by_loader(AT_FDCWD, out->interpreter);
    bool needs_library = kind != PROGRAM_OUR_LOADER || program_find_dynamic(file, DT_NEEDED, &(uint64_t){0});
    return needs_library ? kind : PROGRAM_STATIC;
}

static enum program_kind read_script(struct program *out)
{
    char *line = out->interpreter;
    line[strcspn(line, "\n")] = '\0';
    const char *start = line + 2 + strspn(line + 2, BLANKS);
    memmove(line, start, strlen(start) + 1);
    char *end = line + strcspn(line, BLANKS);
    out->arguments = end + strspn(end, BLANKS);
    *end = '\0';
    return *line ? PROGRAM_SCRIPT : PROGRAM_TEXT;
}

static enum program_kind read_file(int file, struct program *out)
{
    memset(out->interpreter, 0, sizeof out->interpreter);
    if (read_at(file, 0, out->interpreter, PROGRAM_LINE_BYTES) < 0)
        return PROGRAM_UNREADABLE;
    if (memcmp(out->interpreter, ELFMAG, SELFMAG) == 0)
        return read_binary(file, out);
    return memcmp(out->interpreter, "#!", 2) == 0 ? read_script(out) : PROGRAM_TEXT;
}

void program_read(int folder, const char *path, struct program *out)
{
    /* To open a pipe or a device could have effects. */
    struct stat status;
    if (!stat_at(folder, path, &status) || !S_ISREG(status.st_mode) ||
        !(status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH))) {
        *out = (struct program){.kind = PROGRAM_MISSING};
        return;
    }
    out->sets_ids = status.st_mode & (S_ISUID | S_ISGID);
    bool must_open = *path;
    int file = must_open ? (int)syscall(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC) : folder;
    out->kind = read_file(file, out);
    if (must_open && file >= 0)
        syscall(SYS_close, file);
}

void program_read_through_scripts(int folder, const char *path, struct program *out)
{
    program_read(folder, path, out);
    for (int depth = 0; out->kind == PROGRAM_SCRIPT && depth < PROGRAM_MAX_INTERPRETERS; depth++)
        program_read(AT_FDCWD, out->interpreter, out);
    if (out->kind == PROGRAM_SCRIPT)
        out->kind = PROGRAM_MISSING;
}
