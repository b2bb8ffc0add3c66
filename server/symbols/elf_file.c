#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/text.h"

bool elf_file_next_section(const struct elf_file *file, struct elf_section *section)
{
    size_t names = 0;
    section->handle = elf_nextscn(file->elf, section->handle);
    if (!gelf_getshdr(section->handle, &section->header))
        return false;
    elf_getshdrstrndx(file->elf, &names);
    const char *name = elf_strptr(file->elf, names, section->header.sh_name);
    section->name = name ? name : "";
    return true;
}

Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);)
        if (section.header.sh_type != SHT_NOBITS && strcmp(section.name, name) == 0)
            return section.handle;
    return NULL;
}

static bool check_extent(const struct elf_file *file, uint64_t offset, uint64_t size, GError **error)
{
    return (offset <= file->size_bytes && size <= file->size_bytes - offset) ||
           FAIL(error, FAILURE_DEBUG_FILE,
                "the file is cut short: its headers describe more than its %zu bytes", file->size_bytes);
}

/* To libelf, a file that has lost its section table is merely one with no sections. */
static bool check_whole(const struct elf_file *file, GError **error)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(file->elf, &header))
        return FAIL(error, FAILURE_DEBUG_FILE,
                    "this is not an ELF file; give a program, a library or its debug file");
    if (!check_extent(file, header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize, error))
        return false;
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);)
        if (section.header.sh_type != SHT_NOBITS &&
            !check_extent(file, section.header.sh_offset, section.header.sh_size, error))
            return false;
    return true;
}

/* The section holds a path, a NUL and a build id. */
static void read_supplement_link(struct arena *arena, struct elf_file *file)
{
    const Elf_Data *link = elf_getdata(elf_file_find_section(file, ".gnu_debugaltlink"), NULL);
    size_t path_size = link && link->d_buf ? strnlen(link->d_buf, link->d_size) + 1 : SIZE_MAX;
    if (link && path_size < link->d_size && link->d_size - path_size <= MAX_NAME_BYTES) {
        file->supplement_path = link->d_buf;
        file->supplement_id = text_hex(arena, file->supplement_path + path_size, link->d_size - path_size);
    }
}

static void end_elf(void *elf)
{
    elf_end(elf);
}

static bool identify(struct arena *arena, struct elf_file *file, GError **error)
{
    arena_own(arena, file->elf, end_elf);
    if (!check_whole(file, error))
        return false;
    const void *id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
    file->build_id = text_hex(arena, id, id_size > 0 && id_size <= MAX_NAME_BYTES ? id_size : 0);
    if (elf_file_find_section(file, ".debug_info") || elf_file_find_section(file, ".zdebug_info"))
        file->level = DEBUG_DWARF;
    else if (elf_file_find_section(file, ".symtab"))
        file->level = DEBUG_SYMBOLS;
    read_supplement_link(arena, file);
    return true;
}

static void close_descriptor(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

bool elf_file_open(struct arena *arena, const char *path, struct elf_file *out, GError **error)
{
    /* Opening a FIFO would otherwise wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return FAIL(error, FAILURE_NOT_FOUND, "%s", g_strerror(errno));
    arena_own(arena, GINT_TO_POINTER(fd), close_descriptor);
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return FAIL(error, FAILURE_DEBUG_FILE, "this is not a regular file");

    /* Read, not mapped: a file that is rewritten meanwhile must not raise SIGBUS. */
    elf_version(EV_CURRENT);
    *out = (struct elf_file){.elf = elf_begin(fd, ELF_C_READ, NULL),
                             .path = arena_text(arena, path),
                             .fd = fd,
                             .size_bytes = status.st_size};
    return identify(arena, out, error);
}

bool elf_file_over(struct arena *arena, char *bytes, size_t size, struct elf_file *out, GError **error)
{
    elf_version(EV_CURRENT);
    *out = (struct elf_file){.elf = elf_memory(bytes, size), .fd = -1, .size_bytes = size};
    return identify(arena, out, error);
}

bool elf_file_check_program(const struct elf_file *file, GError **error)
{
    GElf_Ehdr header = {0};
    gelf_getehdr(file->elf, &header);
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return FAIL(error, FAILURE_DEBUG_FILE,
                    "this is %s; give a linked program, a library or its debug file",
                    header.e_type == ET_CORE  ? "a core dump"
                    : header.e_type == ET_REL ? "an object file, or DWARF that is only part of another file's"
                                              : "an ELF file of an unknown type");
    return *file->build_id ||
           FAIL(error, FAILURE_DEBUG_FILE,
                "the file has no build id, so no profile can be matched to it; link with -Wl,--build-id");
}

/* A debug file keeps the segments' addresses and sizes, but not their offsets. Linkers put each segment at
 * the first offset after the last one's end that agrees with its address, modulo its alignment. */
int64_t elf_file_code_bias(const struct elf_file *file)
{
    size_t count = 0;
    elf_getphdrnum(file->elf, &count);
    uint64_t end = 0;
    GElf_Phdr segment;
    for (int i = 0; (size_t)i < count && gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        uint64_t offset = segment.p_filesz == segment.p_memsz
                              ? segment.p_offset
                              : end + (segment.p_vaddr - end) % MAX(segment.p_align, 1);
        if (segment.p_flags & PF_X)
            return (int64_t)(segment.p_vaddr - offset);
        end = offset + segment.p_memsz;
    }
    return -1;
}
