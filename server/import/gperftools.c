#include "import/formats.h"

#include <string.h>

#include "base/limits.h"
#include "base/sort.h"
#include "base/times.h"
#include "import/mapping.h"
#include "symbols/tables.h"
#include <inttypes.h>
#include <stdio.h>

/* The header is the words 0, 3, 0, the period in microseconds, and 0. A record is a count, a depth, and that
 * many addresses from the innermost. The last record is 0, 1, 0. */
#define HEADER_WORDS 5
#define PERIOD_WORD 3

struct words {
    struct cursor file;
    size_t size_bytes; /* Of one. */
    bool big_endian;
};

struct record {
    size_t first, depth; /* Of its addresses. */
    uint64_t count;
};

static size_t word_count(const struct words *words)
{
    return cursor_size(words->file) / words->size_bytes;
}

static uint64_t word_at(const struct words *words, size_t index)
{
    const uint8_t *bytes = words->file.at + index * words->size_bytes;
    uint64_t word = 0;
    for (size_t i = 0; i < words->size_bytes; i++)
        word = word << 8 | bytes[words->big_endian ? i : words->size_bytes - 1 - i];
    return word;
}

/* The words are those of the machine that was profiled. */
static bool find_words(struct cursor file, struct words *out)
{
    for (int i = 0; i < 4; i++) {
        *out = (struct words){file, i / 2 ? 4 : 8, i % 2};
        if (word_count(out) >= 3 && word_at(out, 0) == 0 && word_at(out, 1) == 3 && word_at(out, 2) == 0)
            return true;
    }
    return false;
}

bool gperftools_recognise(struct cursor file)
{
    return find_words(file, &(struct words){0});
}

static struct record record_at(const struct words *words, size_t index)
{
    return (struct record){index + 2, word_at(words, index + 1), word_at(words, index)};
}

/* Sets *end to the index of the last record. */
static bool check_records(const struct words *words, size_t *end, GError **error)
{
    for (*end = HEADER_WORDS; *end + 2 <= word_count(words);) {
        struct record record = record_at(words, *end);
        if (record.depth > MAX_DEPTH)
            return FAIL(error, FAILURE_TOO_LARGE,
                        "the stack at offset %zu is deeper than the limit of %d frames",
                        *end * words->size_bytes, MAX_DEPTH);
        if (record.first + record.depth > word_count(words))
            break;
        if (record.count == 0 && record.depth == 1 && word_at(words, record.first) == 0)
            return true;
        *end = record.first + record.depth;
    }
    return FAIL(
        error, FAILURE_PROFILE,
        "the file is cut short at offset %zu; the profiler finishes it when the program exits or calls "
        "ProfilerStop",
        MIN(*end * words->size_bytes, cursor_size(words->file)));
}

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
    g_array_sort(regions, compare_uint64);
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

/* The copy of /proc/self/maps that ends a gperftools profile.
 *
 * An array of struct mapping, for the code that it lists. Their modules are in the builder. */
static const GArray *gperftools_maps_read(struct arena *arena, struct builder *builder, struct cursor text)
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

/* NULL if the address is in none. */
static const struct mapping *gperftools_maps_find(const GArray *mappings, uint64_t address)
{
    return mappings->len
               ? bsearch(&address, mappings->data, mappings->len, sizeof(struct mapping), compare_to_address)
               : NULL;
}

/* All but the innermost are return addresses, which may belong to the line or function after the call. */
static uint32_t add_stack(struct builder *builder, const struct words *words, const GArray *mappings,
                          struct record record)
{
    uint32_t path = 0;
    for (size_t i = record.depth; i-- > 0;) {
        uint64_t address = word_at(words, record.first + i);
        /* An unwinder that passed through the signal frame lists the interrupted address again. */
        if (i == 1 && address == word_at(words, record.first))
            continue;
        address -= i > 0 && address > 0;
        path = builder_path(builder, path,
                            mapping_frame(gperftools_maps_find(mappings, address), builder, address));
    }
    return path;
}

static bool add_records(struct arena *scratch, struct builder *builder, const struct words *words, size_t end,
                        GError **error)
{
    struct cursor text = {words->file.at + (end + 3) * words->size_bytes, words->file.end, false};
    const uint8_t *nul = memchr(text.at, '\0', cursor_size(text));
    if (nul && gperftools_recognise(cursor_over(nul, text.end - nul)))
        return FAIL(error, FAILURE_PROFILE,
                    "the file holds several profiles, concatenated as by cat; upload each by itself");
    const GArray *mappings = gperftools_maps_read(scratch, builder, text);
    uint32_t cpu = builder_metric(builder, &(struct metric){.name = "cpu", .unit = "ns"});
    uint32_t samples = builder_metric(builder, &(struct metric){.name = "samples", .unit = "count"});
    uint32_t series = builder_series(builder, (struct labels){0});
    for (size_t index = HEADER_WORDS; index < end;) {
        struct record record = record_at(words, index);
        uint64_t us, ns;
        if (!g_uint64_checked_mul(&us, record.count, word_at(words, PERIOD_WORD)) ||
            !g_uint64_checked_mul(&ns, us, NS_PER_US))
            return FAIL(error, FAILURE_TOO_LARGE, "the samples at offset %zu come to 2^64 ns or more",
                        index * words->size_bytes);
        uint32_t path = add_stack(builder, words, mappings, record);
        builder_add(builder, series, cpu, path, ns);
        builder_add(builder, series, samples, path, record.count);
        if (!builder_check(builder, error))
            return false;
        index = record.first + record.depth;
    }
    return true;
}

bool gperftools_read(struct arena *arena, struct cursor file, const struct hints *hints, struct import *out,
                     GError **error)
{
    (void)hints;
    SCOPED_ARENA(scratch);
    struct builder *builder = builder_create(arena);
    struct words words;
    size_t end;
    find_words(file, &words);
    return (check_records(&words, &end, error) && add_records(&scratch, builder, &words, end, error) &&
            builder_finish(builder, &out->profile, error)) ||
           FAIL_IN(error, "gperftools CPU profile: ");
}
