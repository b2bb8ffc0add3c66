#include "symbols/sections.h"

#include <string.h>
#include <zstd.h>

#define COMPRESSED_WITH_ZSTD 2 /* ELFCOMPRESS_ZSTD, which elf.h has from glibc 2.37. */

/* The others, which describe variables and macros, are often half of the file. */
static const char *const needed[] = {
    "abbrev", "addr", "info", "line", "line_str", "ranges", "rnglists", "str", "str_offsets", "types", NULL,
};

/* libelf does this itself only from 0.189. */
static bool expand_zstd(const struct elf_file *file, struct elf_section *section)
{
    GElf_Chdr header;
    Elf_Data *data = elf_getdata(section->handle, NULL);
    if (!data || !gelf_getchdr(section->handle, &header) || header.ch_type != COMPRESSED_WITH_ZSTD)
        return false;
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    g_autofree void *plain = g_try_malloc(header.ch_size);
    if (!plain || ZSTD_decompress(plain, header.ch_size, (const char *)data->d_buf + skipped,
                                  data->d_size - skipped) != header.ch_size)
        return false;
    data->d_buf = g_steal_pointer(&plain);
    data->d_size = header.ch_size;
    data->d_type = ELF_T_BYTE;
    section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return gelf_update_shdr(section->handle, &section->header);
}

bool sections_begin_dwarf(const struct elf_file *file, Dwarf **out, GError **error)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        if (!g_str_has_prefix(section.name, ".debug_") || section.header.sh_type == SHT_NOBITS)
            continue;
        if (!g_strv_contains(needed, section.name + strlen(".debug_"))) {
            section.header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section.handle, &section.header);
        } else if ((section.header.sh_flags & SHF_COMPRESSED) && elf_compress(section.handle, 0, 0) < 0 &&
                   !expand_zstd(file, &section)) {
            return FAIL(error, FAILURE_DEBUG_FILE, "the section %s is damaged, or too large to decompress",
                        section.name);
        }
    }
    *out = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return *out || FAIL(error, FAILURE_DEBUG_FILE, "the DWARF is damaged: %s", dwarf_errmsg(-1));
}
