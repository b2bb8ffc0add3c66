#include "import/gperftools_maps.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "symbols/tables.h"

/* Far more than vm.max_map_count is ever raised to for a program that works. */
#define MAX_REGIONS (1 << 20)
/* Programs are linked below this if they are not position-independent, and are otherwise loaded above it. */
#define FIXED_ADDRESS_LIMIT 0x40000000
/* The most that linkers leave between the addresses of code and data, beyond what is between them in the
 * file. */
#define MAX_SEGMENT_GAP (2 * MIB)

struct region {
    uint64_t start, limit, file_offset;
    bool is_writable, is_code;
    const char *path;
};

static bool read_region(char *line, struct region *out)
{
    char permissions[5] = "";
    int path_at = 0;
    /* NOLINTNEXTLINE(cert-err34-c): a line that does not fit is not a mapping. */
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &out->start, &out->limit,
               permissions, &out->file_offset, &path_at) < 4 ||
        path_at == 0)
        return false;
    out->is_writable = permissions[1] == 'w';
    out->is_code = permissions[2] == 'x';
    out->path = g_strchomp(line + path_at);
    return true;
}

static GArray *read_regions(struct arena *arena, struct cursor text)
{
    GArray *regions = arena_array(arena, sizeof(struct region));
    struct region region;
    for (char *rest = arena_copy(arena, text.at, cursor_size(text)); rest && regions->len < MAX_REGIONS;)
        if (read_region(strsep(&rest, "\n"), &region))
            g_array_append_val(regions, region);
    g_array_sort(regions, rows_compare);
    return regions;
}

static bool is_anonymous(const struct region *region)
{
    return *region->path == '\0' || g_str_has_prefix(region->path, "[anon");
}

/* Programs move their code to huge pages, which are anonymous or in a file that has no name left. */
static bool may_be_moved_code(const struct region *region)
{
    return region->is_code && (is_anonymous(region) || g_str_has_suffix(region->path, DELETED_SUFFIX));
}

/* The regions of one loaded file, with any moved code among them. */
struct image {
    const struct region *first, *end;
    const char *path;
    bool has_data;
};

/* Moved code is looked past only so far, or many such regions would take quadratic time. */
#define MAX_REGIONS_BETWEEN 16

static struct image image_from(const struct region *first, const struct region *end)
{
    struct image image = {first, first + 1, first->path, first->is_writable};
    for (const struct region *next = first + 1;
         !is_anonymous(first) && next < end && next - image.end < MAX_REGIONS_BETWEEN; next++) {
        if (strcmp(next->path, image.path) == 0) {
            if (image.has_data && !next->is_writable && next->file_offset == 0)
                break; /* The file has been loaded again. */
            image.has_data |= next->is_writable;
            image.end = next + 1;
        } else if (!is_anonymous(next) && !may_be_moved_code(next)) {
            break;
        }
    }
    return image;
}

/* Where code shares a segment with the file's header, moving it leaves only the data. */
static struct image find_image(const struct region *first, const struct region *end)
{
    if (may_be_moved_code(first) && first + 1 < end && first[1].file_offset > 0) {
        struct image image = image_from(first + 1, end);
        if (image.has_data && first[1].start - first[1].file_offset - first->start <= MAX_SEGMENT_GAP) {
            image.first = first;
            return image;
        }
    }
    return image_from(first, end);
}

/* A file is loaded in one piece, so one subtraction serves all its code. A debug file knows how to go from
 * the offsets of its first segment of code to addresses, and the others are given offsets that keep their
 * distance from that. If that segment was moved its offset is lost, and addresses are taken from the start of
 * the file instead. */
static void add_image(struct builder *builder, struct image image, GArray *mappings)
{
    const struct region *code = image.first;
    while (code < image.end && !code->is_code)
        code++;
    if (code == image.end)
        return;
    bool is_moved = strcmp(code->path, image.path) != 0;
    uint64_t base = !is_moved                                   ? code->start - code->file_offset
                    : image.first->start >= FIXED_ADDRESS_LIMIT ? image.first->start
                                                                : 0;
    for (; code < image.end; code++) {
        if (!code->is_code)
            continue;
        struct mapping mapping = {code->start, code->limit, code->start - base, .is_as_linked = is_moved};
        mapping_add_module(&mapping, builder, (struct module){.path = image.path});
        g_array_append_val(mappings, mapping);
    }
}

const GArray *gperftools_maps_read(struct arena *arena, struct builder *builder, struct cursor text)
{
    const GArray *regions = read_regions(arena, text);
    const struct region *all = (const struct region *)regions->data;
    GArray *mappings = arena_array(arena, sizeof(struct mapping));
    for (size_t next = 0; next < regions->len && builder_check(builder, NULL);) {
        struct image image = find_image(all + next, all + regions->len);
        add_image(builder, image, mappings);
        next = image.end - all;
    }
    return mappings;
}

static int compare_to_address(const void *address, const void *item)
{
    const struct mapping *mapping = item;
    return (*(const uint64_t *)address >= mapping->limit) - (*(const uint64_t *)address < mapping->start);
}

const struct mapping *gperftools_maps_find(const GArray *mappings, uint64_t address)
{
    return mappings->len
               ? bsearch(&address, mappings->data, mappings->len, sizeof(struct mapping), compare_to_address)
               : NULL;
}
