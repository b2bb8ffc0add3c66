#include "import/formats.h"

#include <string.h>

#include "base/limits.h"
#include "base/times.h"
#include "import/gperftools_maps.h"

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
