#include "elf/images.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <string.h>

#include "base/memory_reader.h"

#define HINT_BITS 10

static struct image images[IMAGES_MAX];
static _Atomic uint32_t last_image;

void (*images_on_move)(uint32_t image);
__typeof__(_dl_find_object) *_Atomic images_find_object = _dl_find_object;

static _Atomic uint32_t permanent_count;

/* Most look-ups end here. */
static struct segment segments[IMAGES_MAX_SEGMENTS + 1];
static _Atomic uint32_t segment_count;

/* Which image was last found at a start address, by its hash. */
static _Atomic uint16_t hints[1 << HINT_BITS];

static char names[IMAGES_MAX * 128];
static _Atomic size_t names_used;

bool image_is_permanent(uint32_t image)
{
    return image - 1 < LOAD_RELAXED(permanent_count);
}

struct image *image_get(uint32_t image)
{
    return image < IMAGES_MAX && LOAD_ACQUIRE(images[image].is_ready) ? &images[image] : NULL;
}

uint32_t images_end(void)
{
    return MIN(LOAD_RELAXED(last_image) + 1, IMAGES_MAX);
}

static struct mapping mapping_of(uint32_t image, uintptr_t start)
{
    return (struct mapping){image, start, start + images[image].size_bytes};
}

/* A file whose first page is at `start`, being read into a zeroed image. */
struct reading {
    struct image image;
    struct memory_reader reader;
    uintptr_t start;
};

static void set_start(uint32_t number, uintptr_t start)
{
    STORE_RELAXED(images[number].start, start);
    if (images_on_move)
        images_on_move(number);
}

static const char *keep_name(struct memory_reader *reader, uintptr_t name)
{
    size_t length = 0;
    for (const char *letter; length < PATH_MAX && (letter = reader_at(reader, name + length, 1)) && *letter;)
        length++;
    size_t at = atomic_fetch_add(&names_used, length + 1);
    if (at + length >= sizeof names)
        return "";
    for (size_t i = 0; i < length && reader_read(reader, name + i, &names[at + i], 1);)
        i++;
    return names + at;
}

static uint32_t add(struct reading *reading, uintptr_t name)
{
    uint32_t number =
        LOAD_RELAXED(last_image) < IMAGES_MAX ? atomic_fetch_add(&last_image, 1) + 1 : IMAGES_MAX;
    if (number >= IMAGES_MAX)
        return IMAGE_NONE;
    images[number] = reading->image;
    images[number].name = keep_name(&reading->reader, name);
    STORE_RELAXED(images[number].start, reading->start);
    STORE_RELEASE(images[number].is_ready, true);
    return number;
}

static uint32_t find_or_add(struct reading *reading, uintptr_t name)
{
    const struct image *seen = &reading->image;
    uint32_t found = IMAGE_NONE;
    for (uint32_t number = 1; number < images_end(); number++) {
        struct image *known = image_get(number);
        if (!known || known->size_bytes != seen->size_bytes ||
            known->fingerprint_bytes != seen->fingerprint_bytes ||
            !image_has_fingerprint(known, seen->fingerprint))
            continue;
        bool was_here = LOAD_RELAXED(known->start) == reading->start;
        if (image_is_permanent(number) || (known->file_id && !seen->file_id)
                ? was_here
                : known->file_id == seen->file_id)
            found = found ? found : number;
        else if (was_here) /* Its fingerprint would not show that it has gone. */
            set_start(number, 0);
    }
    return found ? found : add(reading, name);
}

/* Two threads may add one file at once. It then has two numbers, and the same names under both. */
static NOINLINE uint32_t identify(uintptr_t start, const struct link_map *link_map, uint64_t file_id)
{
    uint8_t window[3 * sizeof(Elf64_Phdr)];
    struct reading reading = {.reader = {.window = window, .window_bytes = sizeof window}, .start = start};
    uintptr_t name;
    if (!image_read(&reading.image, &reading.reader, start) ||
        !reader_read(&reading.reader, (uintptr_t)&link_map->l_name, &name, sizeof name))
        return IMAGE_NONE;
    reading.image.file_id = reading.image.has_build_id ? 0 : file_id;
    return find_or_add(&reading, name);
}

static bool is_loaded_at(uint32_t number, uintptr_t start)
{
    uint8_t fingerprint[FINGERPRINT_BYTES];
    const struct image *image = image_get(number);
    if (!image || LOAD_RELAXED(image->start) != start)
        return false;
    return image_is_permanent(number) ||
           (memory_copy(fingerprint, start + image->fingerprint_offset, image->fingerprint_bytes) &&
            image_has_fingerprint(image, fingerprint));
}

const struct segment *images_segments(void)
{
    return segments;
}

const struct segment *images_find_segment(uintptr_t address)
{
    for (const struct segment *segment = segments, *end = segment + LOAD_ACQUIRE(segment_count);
         segment < end; segment++)
        if (address >= segment->start && address < segment->end)
            return segment;
    return NULL;
}

struct mapping images_find_new(uintptr_t address, uint64_t file_id)
{
    const struct segment *segment = images_find_segment(address);
    if (segment)
        return mapping_of(segment->image, LOAD_RELAXED(images[segment->image].start));

    struct dl_find_object object;
    if (LOAD_RELAXED(images_find_object)((void *)address, &object) != 0)
        return (struct mapping){IMAGE_NONE, 0, 0};
    /* Of a program with gaps, the loader tells only the segment. */
    if (object.dlfo_link_map == _r_debug.r_map && image_is_permanent(IMAGE_PROGRAM))
        return mapping_of(IMAGE_PROGRAM, LOAD_RELAXED(images[IMAGE_PROGRAM].start));
    uintptr_t start = (uintptr_t)object.dlfo_map_start;
    _Atomic uint16_t *hint = &hints[start * 0x9e3779b97f4a7c15 >> (64 - HINT_BITS)];
    uint32_t number = LOAD_RELAXED(*hint);
    if (file_id || !is_loaded_at(number, start)) {
        if (!(number = identify(start, object.dlfo_link_map, file_id)))
            return (struct mapping){IMAGE_NONE, 0, 0};
        set_start(number, start);
        STORE_RELAXED(*hint, (uint16_t)number);
    }
    /* The loader's code would have been in a segment. It may have gaps, where the host can map its own. */
    if (start == _r_debug.r_ldbase && image_is_permanent(number))
        return (struct mapping){IMAGE_NONE, 0, 0};
    return mapping_of(number, start);
}

struct mapping images_find(uintptr_t address)
{
    return images_find_new(address, 0);
}

bool image_is_loaded(uint32_t image)
{
    return image_is_permanent(image) || images_find(LOAD_RELAXED(images[image].start)).image == image;
}

static bool is_needed_by(const struct link_map *library, const char *path)
{
    uintptr_t strings = 0;
    for (const Elf64_Dyn *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB) /* The loader relocates it, unless it is read-only. */
            strings = entry->d_un.d_ptr + (entry->d_un.d_ptr < library->l_addr ? library->l_addr : 0);
    for (const Elf64_Dyn *entry = library->l_ld; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED &&
            !strcmp(basename((const char *)strings + entry->d_un.d_val), basename(path)))
            return true;
    return false;
}

/* Whether the next library in the loader's list was loaded with the program: dlopen appends to that
 * list, so it was if it comes before the loader itself, or is the first to answer an earlier one's need. */
static bool was_loaded_with_program(const char *path)
{
    bool is_needed = false, is_after_loader = false;
    const struct link_map *earlier = _r_debug.r_map;
    for (uint32_t left = LOAD_RELAXED(permanent_count); left; left--, earlier = earlier->l_next) {
        if (!strcmp(basename(earlier->l_name), basename(path)))
            return false;
        is_needed = is_needed || is_needed_by(earlier, path);
        is_after_loader |= earlier->l_addr == _r_debug.r_ldbase;
    }
    return is_needed || !is_after_loader;
}

static void add_segments(const struct dl_phdr_info *info, uint32_t image)
{
    for (const Elf64_Phdr *load = info->dlpi_phdr; load < info->dlpi_phdr + info->dlpi_phnum; load++) {
        uintptr_t start = info->dlpi_addr + load->p_vaddr, end = start + load->p_memsz;
        uint32_t count = LOAD_RELAXED(segment_count);
        if (load->p_type != PT_LOAD || (load->p_flags & (PF_R | PF_X)) != (PF_R | PF_X) ||
            count == IMAGES_MAX_SEGMENTS || end - LOAD_RELAXED(images[image].start) > UINT32_MAX)
            continue;
        segments[count] = (struct segment){start, end, image};
        STORE_RELEASE(segment_count, count + 1);
    }
}

static int add_permanent(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (!was_loaded_with_program(info->dlpi_name))
        return 1;
    const Elf64_Phdr *first = info->dlpi_phdr;
    while (first->p_type != PT_LOAD)
        first++;
    uintptr_t start = info->dlpi_addr + first->p_vaddr - first->p_offset;
    struct reading reading = {.reader.end = UINTPTR_MAX, .start = start};
    image_read_headers(&reading.image, &reading.reader, start, (uintptr_t)info->dlpi_phdr, info->dlpi_phnum);

    uint32_t number = add(&reading, (uintptr_t)info->dlpi_name);
    STORE_RELEASE(permanent_count, number);
    add_segments(info, number);
    return number == IMAGES_MAX_PERMANENT;
}

uint32_t images_init(void)
{
    dl_iterate_phdr(add_permanent, NULL);
    return LOAD_RELAXED(permanent_count);
}
