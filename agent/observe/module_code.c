#include "observe/module_code.h"

#include <string.h>

#define MOST_HEADERS 256

const struct module_segment *module_code_segment_at(const struct module_code *code, uint64_t offset)
{
    for (const struct module_segment *segment = code->segments;
         segment < code->segments + code->segment_count; segment++)
        if (offset - segment->offset < segment->size_bytes)
            return segment;
    return NULL;
}

/* A reader's window may reach past the segment. */
static bool copy_from(const struct module_code *code, const struct module_segment *segment, void *to,
                      uint64_t offset, size_t bytes)
{
    if (!segment)
        return false;
    uint64_t inside = offset - segment->offset;
    memset(to, 0, bytes);
    return elf_source_read(code->source, to, MIN(bytes, segment->size_bytes - inside),
                           segment->file_offset + inside);
}

static bool copy_any(struct foreign_memory *memory, void *to, uintptr_t offset, size_t bytes)
{
    const struct module_code *code = (const struct module_code *)memory;
    return copy_from(code, module_code_segment_at(code, offset), to, offset, bytes);
}

bool module_code_copy(const struct module_code *code, void *to, uint64_t offset, size_t bytes)
{
    const struct module_segment *segment = module_code_segment_at(code, offset);
    return segment && !(segment->flags & PF_W) && copy_from(code, segment, to, offset, bytes);
}

bool module_code_init(struct module_code *code, struct elf_source source)
{
    *code = (struct module_code){.memory.copy = copy_any, .source = source};
    Elf64_Ehdr header;
    Elf64_Phdr headers[MOST_HEADERS];
    if (!elf_source_read(source, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MOST_HEADERS ||
        !elf_source_read(source, headers, header.e_phnum * sizeof *headers, header.e_phoff))
        return false;
    for (const Elf64_Phdr *at = headers; at < headers + header.e_phnum; at++) {
        if (at->p_type != PT_LOAD || code->segment_count == ARRAY_LEN(code->segments))
            continue;
        if (!code->segment_count)
            code->first_address = at->p_vaddr - at->p_offset;
        /* The first is taken to begin with the file's header, as its page does. */
        uint64_t before = code->segment_count ? 0 : at->p_offset;
        code->segments[code->segment_count++] =
            (struct module_segment){at->p_vaddr - code->first_address - before, at->p_offset - before,
                                    at->p_filesz + before, at->p_flags};
    }
    return code->segment_count;
}

bool module_code_read_image(struct module_code *code, struct image *image)
{
    uint8_t window[KIB];
    struct memory_reader reader = {.window = window, .window_bytes = sizeof window, .foreign = &code->memory};
    return image_read(image, &reader, 0);
}

uint64_t module_code_offset_of(const struct module_code *code, uint64_t file_offset)
{
    for (const struct module_segment *segment = code->segments;
         segment < code->segments + code->segment_count; segment++)
        if (segment->flags & PF_X && file_offset < segment->file_offset + segment->size_bytes)
            return segment->offset - segment->file_offset + file_offset;
    return file_offset;
}
