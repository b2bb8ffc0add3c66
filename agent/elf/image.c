#include "elf/image.h"

#include <elf.h>

#define MOST_HEADERS 256
#define MOST_NOTE_BYTES (4 * KIB)

/* A file whose first page is at `start`, being read into a zeroed image. */
struct reading {
    struct image *image;
    struct memory_reader *reader;
    uintptr_t start;
};

static void find_build_id(struct reading *reading, const Elf64_Phdr *segment)
{
    const uint32_t gnu = 'G' | 'N' << 8 | 'U' << 16;
    struct image *image = reading->image;
    size_t align = segment->p_align == 8 ? 8 : 4;
    uint64_t offset = segment->p_vaddr - image->first_address;
    struct {
        Elf64_Nhdr header;
        uint32_t owner;
    } note;
    for (size_t at = 0; at + sizeof note <= MIN(segment->p_memsz, MOST_NOTE_BYTES);) {
        if (!reader_read(reading->reader, reading->start + offset + at, &note, sizeof note))
            return;
        size_t body = at + roundup(sizeof note.header + note.header.n_namesz, align);
        if (note.header.n_type == NT_GNU_BUILD_ID && note.owner == gnu) {
            image->has_build_id = true;
            image->fingerprint_bytes = MIN(note.header.n_descsz, FINGERPRINT_BYTES);
            image->fingerprint_offset = (uint32_t)(offset + body);
            image->fingerprint_file_offset = (uint32_t)(segment->p_offset + body);
            return;
        }
        at = roundup(body + note.header.n_descsz, align);
    }
}

static void note_unwind_index(struct image *image, const Elf64_Phdr *segment)
{
    image->unwind_index = (uint32_t)(segment->p_vaddr - image->first_address);
    if (image->has_build_id)
        return;
    image->fingerprint_bytes = (uint32_t)MIN(segment->p_memsz, FINGERPRINT_BYTES);
    image->fingerprint_offset = image->unwind_index;
    image->fingerprint_file_offset = (uint32_t)segment->p_offset;
}

static void note_load(struct image *image, const Elf64_Phdr *segment)
{
    uint64_t offset = segment->p_vaddr - image->first_address;
    uint32_t end = image->size_bytes = (uint32_t)MIN(offset + segment->p_memsz, UINT32_MAX);
    if (!(segment->p_flags & PF_R))
        return;
    if (segment->p_flags & PF_X)
        image->code_start = MIN(image->code_start, (uint32_t)offset);
    if (image->unwind_index >= offset && image->unwind_index < end) {
        image->unwind_start = (uint32_t)offset;
        image->unwind_end = end;
    }
}

bool image_read_headers(struct image *image, struct memory_reader *reader, uintptr_t start, uintptr_t headers,
                        size_t count)
{
    struct reading *reading = &(struct reading){image, reader, start};
    /* Each kind of segment needs what the one before it has told. */
    static const uint32_t passes[] = {PT_LOAD, PT_NOTE, PT_GNU_EH_FRAME, PT_LOAD};
    image->code_start = UINT32_MAX;
    for (size_t pass = 0; pass < ARRAY_LEN(passes); pass++) {
        for (size_t i = 0; i < MIN(count, MOST_HEADERS); i++) {
            Elf64_Phdr segment;
            if (!reader_read(reading->reader, headers + i * sizeof segment, &segment, sizeof segment))
                return false;
            if (segment.p_type == PT_DYNAMIC)
                image->dynamic = (uint32_t)(segment.p_vaddr - image->first_address);
            if (segment.p_type != passes[pass])
                continue;
            if (pass == 0) {
                image->first_address = segment.p_vaddr - segment.p_offset;
                break;
            }
            if (segment.p_type == PT_NOTE)
                find_build_id(reading, &segment);
            else if (segment.p_type == PT_GNU_EH_FRAME)
                note_unwind_index(image, &segment);
            else
                note_load(image, &segment);
        }
    }
    return reader_read(reading->reader, reading->start + image->fingerprint_offset, image->fingerprint,
                       image->fingerprint_bytes);
}

bool image_read(struct image *image, struct memory_reader *reader, uintptr_t start)
{
    Elf64_Ehdr header;
    return reader_read(reader, start, &header, sizeof header) && header.e_ident[EI_MAG0] == ELFMAG0 &&
           header.e_ident[EI_MAG1] == ELFMAG1 && header.e_ident[EI_CLASS] == ELFCLASS64 &&
           image_read_headers(image, reader, start, start + header.e_phoff, header.e_phnum);
}

bool image_has_fingerprint(const struct image *image, const uint8_t *fingerprint)
{
    uint8_t differences = 0;
    for (size_t i = 0; i < image->fingerprint_bytes; i++)
        differences |= image->fingerprint[i] ^ fingerprint[i];
    return !differences;
}
