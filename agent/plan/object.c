#include "plan/object.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#include "plan/machine.h"
#include "plan/scratch.h"

enum {
    BLOCK_BYTES = 4096,
    BLOCKS = 256,
    MOST_HEADERS = 256,
};

struct object_cache {
    uint64_t ends[BLOCKS]; /* the file offset at which each block ends, or 0 */
    uint8_t blocks[BLOCKS][BLOCK_BYTES];
};

static const uint8_t *cached_block(struct object *object, uint64_t number)
{
    uint64_t start = number * BLOCK_BYTES, *end = &object->cache->ends[number % BLOCKS];
    uint8_t *block = object->cache->blocks[number % BLOCKS];
    if (*end != start + BLOCK_BYTES) {
        size_t bytes = MIN(BLOCK_BYTES, object->loaded_bytes - start);
        *end = elf_source_read(object->sections.source, block, bytes, start) ? start + BLOCK_BYTES : 0;
    }
    return *end ? block : NULL;
}

static bool read_file(struct object *object, uint64_t at, uint8_t *to, size_t bytes)
{
    if (bytes > BLOCK_BYTES)
        return elf_source_read(object->sections.source, to, bytes, at);
    for (size_t done = 0, more; done < bytes; done += more, at += more) {
        const uint8_t *block = cached_block(object, at / BLOCK_BYTES);
        if (!block)
            return false;
        more = MIN(bytes - done, BLOCK_BYTES - at % BLOCK_BYTES);
        /* For memcpy, gcc would use an instruction that is slow to start. */
        memmove(to + done, block + at % BLOCK_BYTES, more);
    }
    return true;
}

static const struct object_segment *segment_at(const struct object *object, uint64_t offset)
{
    for (unsigned i = 0; i < object->segment_count; i++)
        if (offset >= object->segments[i].start && offset < object->segments[i].end)
            return &object->segments[i];
    return NULL;
}

bool object_read(struct object *object, uint32_t offset, void *to, size_t bytes)
{
    const struct object_segment *segment = segment_at(object, offset);
    return segment && bytes <= segment->end - offset &&
           read_file(object, segment->file_offset + (offset - segment->start), to, bytes);
}

static bool copy_padded(struct foreign_memory *memory, void *to, uintptr_t offset, size_t bytes)
{
    struct object *object = (struct object *)memory;
    const struct object_segment *segment = segment_at(object, offset);
    memset(to, 0, bytes);
    return segment && object_read(object, (uint32_t)offset, to, MIN(bytes, segment->end - offset));
}

void object_peek(struct object *object, uint32_t offset, void *to, size_t bytes)
{
    copy_padded(&object->memory, to, offset, bytes);
}

bool object_is_code(const struct object *object, uint32_t offset)
{
    const struct object_segment *segment = segment_at(object, offset);
    return offset && segment && segment->is_code;
}

uint32_t object_offset_of(const struct object *object, uint64_t address)
{
    uint64_t offset = address - object->image.first_address;
    return offset <= object->image.size_bytes ? (uint32_t)offset : 0;
}

static void add_segment(struct object *object, const Elf64_Phdr *header)
{
    uint64_t start = header->p_vaddr - object->image.first_address, size_bytes = object->image.size_bytes;
    if (header->p_type != PT_LOAD || object->segment_count == ARRAY_LEN(object->segments) ||
        start > size_bytes || header->p_filesz > size_bytes - start || header->p_offset > INT64_MAX / 2)
        return;
    object->segments[object->segment_count++] = (struct object_segment){
        (uint32_t)start, (uint32_t)(start + header->p_filesz), header->p_offset, header->p_flags & PF_X};
    object->loaded_bytes = MAX(object->loaded_bytes, header->p_offset + header->p_filesz);
}

static bool read_segments(struct object *object, struct elf_source source)
{
    Elf64_Ehdr header;
    Elf64_Phdr headers[MOST_HEADERS];
    if (!elf_source_read(source, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != MACHINE_NUMBER ||
        header.e_phnum > MOST_HEADERS ||
        !elf_source_read(source, headers, header.e_phnum * sizeof *headers, header.e_phoff))
        return false;
    object->is_fixed = header.e_type == ET_EXEC;
    for (size_t i = 0; i < header.e_phnum; i++)
        add_segment(object, &headers[i]);
    return true;
}

bool object_init(struct object *object, const struct elf_source files[PLANNER_FILES],
                 const struct image *image)
{
    *object = (struct object){
        .memory.copy = copy_padded, .image = *image, .supplement_file = files[PLANNER_SUPPLEMENT].file};
    object->cache = scratch_resize(NULL, sizeof *object->cache);
    memset(object->cache->ends, 0, sizeof object->cache->ends);
    sections_init(&object->sections, files[PLANNER_FILE]);
    sections_init(&object->debug_sections, files[PLANNER_DEBUG_FILE]);
    uint8_t fingerprint[FINGERPRINT_BYTES];
    return read_segments(object, files[PLANNER_FILE]) && image->fingerprint_bytes <= sizeof fingerprint &&
           elf_source_read(files[PLANNER_FILE], fingerprint, image->fingerprint_bytes,
                           image->fingerprint_file_offset) &&
           memcmp(fingerprint, image->fingerprint, image->fingerprint_bytes) == 0;
}

void object_deinit(struct object *object)
{
    dwarf_end(object->dwarf);
    dwarf_end(object->supplement);
    elf_end(object->debug_elf);
    elf_end(object->supplement_elf);
}

/* Linkers put the relative relocations first, by address. */
static uint64_t find_addend(struct object *object, uint64_t address)
{
    const Elf64_Shdr *section = sections_named(&object->sections, ".rela.dyn");
    uint32_t start = section ? object_offset_of(object, section->sh_addr) : 0;
    for (uint32_t low = 0, high = start ? (uint32_t)section->sh_size / sizeof(Elf64_Rela) : 0; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        Elf64_Rela entry;
        object_peek(object, start + middle * (uint32_t)sizeof entry, &entry, sizeof entry);
        bool is_relative = ELF64_R_TYPE(entry.r_info) == MACHINE_RELATIVE_RELOCATION;
        if (is_relative && entry.r_offset == address)
            return (uint64_t)entry.r_addend;
        if (is_relative && entry.r_offset < address)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

/* Most linkers also write a relocation's addend in place, but lld does not. */
uint32_t object_read_pointer(struct object *object, uint32_t offset)
{
    uint64_t address;
    if (offset % sizeof address || !object_read(object, offset, &address, sizeof address))
        return 0;
    if (!address && !object->is_fixed)
        address = find_addend(object, object->image.first_address + offset);
    return object_offset_of(object, address);
}

const struct sections *object_dwarf_sections(const struct object *object)
{
    return sections_named(&object->debug_sections, ".debug_info") ? &object->debug_sections
           : sections_named(&object->sections, ".debug_info")     ? &object->sections
                                                                  : NULL;
}

Elf *object_debug_elf(struct object *object)
{
    const struct sections *sections = object_dwarf_sections(object);
    if (!object->debug_elf && sections && sections->source.file >= 0 && elf_version(EV_CURRENT) != EV_NONE)
        object->debug_elf = elf_begin(sections->source.file, ELF_C_READ, NULL);
    return object->debug_elf;
}

/* Returns false if the DWARF needs one, and has not been given the right one. */
static bool add_supplement(struct object *object)
{
    const void *wanted, *id;
    ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(object->dwarf, &(const char *){0}, &wanted);
    if (id_bytes <= 0)
        return id_bytes == 0;
    if (object->supplement_file < 0 ||
        !(object->supplement_elf = elf_begin(object->supplement_file, ELF_C_READ, NULL)) ||
        dwelf_elf_gnu_build_id(object->supplement_elf, &id) != id_bytes ||
        memcmp(id, wanted, (size_t)id_bytes) != 0 ||
        !(object->supplement = dwarf_begin_elf(object->supplement_elf, DWARF_C_READ, NULL)))
        return false;
    dwarf_new_oom_handler(object->supplement, scratch_abandon);
    dwarf_setalt(object->dwarf, object->supplement);
    return true;
}

/* By default, libdw ends the process when it has no memory. */
Dwarf *object_dwarf(struct object *object)
{
    if (!object->dwarf && object_debug_elf(object) &&
        (object->dwarf = dwarf_begin_elf(object->debug_elf, DWARF_C_READ, NULL))) {
        dwarf_new_oom_handler(object->dwarf, scratch_abandon);
        object->lacks_supplement = !add_supplement(object);
    }
    return object->dwarf;
}
