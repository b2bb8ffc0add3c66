#include "import/pprof_file.h"

#include <inttypes.h>

#include "base/intern.h"
#include "base/limits.h"
#include "base/memory.h"
#include "import/formats.h"
#include "import/wire.h"
#include "profile/pprof_fields.h"

/* An entry takes as little as two bytes in the file, and up to this many in all the tables on its way. */
#define ENTRY_BYTES 128
#define MAX_ENTRIES (memory_limit(MEMORY_DECODED) / ENTRY_BYTES)

static bool has_its_type(const struct wire_field *field)
{
    if (field->number == COMMENT || field->number >= FIELD_COUNT)
        return true;
    return field->type ==
           (field->number <= STRING || field->number == PERIOD_TYPE ? WIRE_BYTES : WIRE_VARINT);
}

/* The format has no magic number, and text that starts with a blank line starts with a sound tag. But the
 * first fields of a real file are sound too, and hold control characters that text does not. */
bool pprof_recognise(struct cursor bytes)
{
    enum {
        FIELDS_TO_TRY = 3,
        BYTES_TO_TRY = 24
    };
    struct cursor rest = bytes;
    struct wire_field field;
    for (int i = 0; i < FIELDS_TO_TRY && wire_next(&rest, &field); i++)
        if (field.number >= FIELD_COUNT || !has_its_type(&field))
            return false;
    if (rest.damaged && (!wire_is_cut_short(rest) || *rest.at >> 3 >= FIELD_COUNT))
        return false;
    for (size_t i = 0; i < MIN(cursor_size(bytes), BYTES_TO_TRY); i++)
        if (bytes.at[i] < '\t')
            return true;
    return false;
}

/* Keeps each field of a message of numbers at its own place, less one. */
WIRE_INLINE bool read_numbers(struct cursor message, uint64_t *numbers, size_t count, GError **error)
{
    for (struct wire_field field; wire_next(&message, &field);)
        if (field.number <= count)
            numbers[field.number - 1] = field.value;
    return !message.damaged || FAIL(error, FAILURE_PROFILE, "it is not well-formed protobuf");
}

static bool take_string(const struct pprof_file *file, uint64_t index, uint32_t *out, GError **error)
{
    *out = (uint32_t)index;
    return index < file->string_count ||
           FAIL(error, FAILURE_PROFILE, "it refers to string %" PRIu64 " of %zu; is the file cut short?",
                index, file->string_count);
}

/* Some writers leave the ids out, and refer to entries by their places. */
static bool add_id(struct arena *arena, struct pprof_ids *ids, uint64_t id, GError **error)
{
    size_t index = ids->count++;
    id = id ? id : index + 1;
    if (!ids->sparse && id != index + 1) {
        ids->sparse = intern_table_create(arena);
        for (uint64_t earlier = 1; earlier <= index; earlier++)
            intern(ids->sparse, &earlier, sizeof earlier);
    }
    return !ids->sparse || intern(ids->sparse, &id, sizeof id) == index ||
           FAIL(error, FAILURE_PROFILE, "its id, %" PRIu64 ", is also another's", id);
}

static inline uint32_t find_id(const struct pprof_ids *ids, uint64_t id)
{
    if (!ids->sparse)
        return id - 1 < ids->count ? id - 1 : PPROF_NONE;
    uint32_t index = PPROF_NONE;
    intern_find(ids->sparse, &(uint64_t){id}, sizeof id, &index);
    return index;
}

static bool fail_missing(const char *what, uint64_t id, GError **error)
{
    return FAIL(error, FAILURE_PROFILE,
                "it refers to the %s %" PRIu64 ", which is missing; is the file cut short?", what, id);
}

static bool read_type(const struct pprof_file *file, struct cursor message, struct pprof_type *out,
                      GError **error)
{
    enum {
        NAME,
        UNIT,
        COUNT
    };
    uint64_t numbers[COUNT] = {0};
    return read_numbers(message, numbers, COUNT, error) &&
           take_string(file, numbers[NAME], &out->name, error) &&
           take_string(file, numbers[UNIT], &out->unit, error);
}

static bool read_mapping(struct arena *arena, struct pprof_file *file, struct cursor message, GError **error)
{
    enum {
        ID,
        START,
        LIMIT,
        FILE_OFFSET,
        PATH,
        BUILD_ID,
        COUNT
    };
    uint64_t numbers[COUNT] = {0};
    if (!read_numbers(message, numbers, COUNT, error))
        return false;
    struct pprof_mapping *out = &file->mappings[file->mapping_ids.count];
    *out = (struct pprof_mapping){numbers[START], numbers[LIMIT], .file_offset = numbers[FILE_OFFSET]};
    return add_id(arena, &file->mapping_ids, numbers[ID], error) &&
           take_string(file, numbers[PATH], &out->path, error) &&
           take_string(file, numbers[BUILD_ID], &out->build_id, error);
}

static bool read_function(struct arena *arena, struct pprof_file *file, struct cursor message, GError **error)
{
    enum {
        ID,
        NAME,
        SYSTEM_NAME,
        FILE_NAME,
        COUNT
    };
    uint64_t numbers[COUNT] = {0};
    struct pprof_function *out = &file->functions[file->function_ids.count];
    return read_numbers(message, numbers, COUNT, error) &&
           add_id(arena, &file->function_ids, numbers[ID], error) &&
           take_string(file, numbers[NAME] ? numbers[NAME] : numbers[SYSTEM_NAME], &out->name, error) &&
           take_string(file, numbers[FILE_NAME], &out->file, error);
}

WIRE_INLINE bool read_line(struct pprof_file *file, struct cursor message, GError **error)
{
    enum {
        FUNCTION_ID,
        LINE,
        COUNT
    };
    uint64_t numbers[COUNT] = {0};
    if (!read_numbers(message, numbers, COUNT, error))
        return false;
    struct pprof_line line = {.function = find_id(&file->function_ids, numbers[FUNCTION_ID])};
    if (numbers[FUNCTION_ID] && line.function == PPROF_NONE)
        return fail_missing("function", numbers[FUNCTION_ID], error);
    line.line = numbers[LINE] <= INT32_MAX ? numbers[LINE] : 0; /* Some write -1 for unknown. */
    return g_array_append_val(file->lines, line)->len <= MAX_ENTRIES ||
           FAIL(error, FAILURE_TOO_LARGE, "there are more lines than the limit of %zu", MAX_ENTRIES);
}

/* Some writers name mappings that they do not list. The frames are of use without them. */
static bool read_location(struct arena *arena, struct pprof_file *file, struct cursor message, GError **error)
{
    enum {
        ID = 1,
        MAPPING_ID,
        ADDRESS,
        LINE
    };
    struct pprof_location *out = &file->locations[file->location_ids.count];
    *out = (struct pprof_location){.mapping = PPROF_NONE, .first_line = file->lines->len};
    uint64_t id = 0;
    for (struct wire_field field; wire_next(&message, &field);) {
        if (field.number == ID)
            id = field.value;
        else if (field.number == MAPPING_ID)
            out->mapping = find_id(&file->mapping_ids, field.value);
        else if (field.number == ADDRESS)
            out->address = field.value;
        else if (field.number == LINE && !read_line(file, field.bytes, error))
            return false;
    }
    out->line_count = file->lines->len - out->first_line;
    return (!message.damaged || FAIL(error, FAILURE_PROFILE, "it is not well-formed protobuf")) &&
           add_id(arena, &file->location_ids, id, error);
}

static bool read_field(struct arena *arena, struct pprof_file *file, const struct wire_field *field,
                       GError **error)
{
    switch (field->number) {
    case SAMPLE_TYPE:
        return read_type(file, field->bytes, &file->types[file->type_count++], error);
    case PERIOD_TYPE:
        return read_type(file, field->bytes, &file->period_type, error);
    case MAPPING:
        return read_mapping(arena, file, field->bytes, error);
    case FUNCTION:
        return read_function(arena, file, field->bytes, error);
    case LOCATION:
        return read_location(arena, file, field->bytes, error);
    case DEFAULT_TYPE:
        return take_string(file, field->value, &file->default_type, error);
    case TIME_NS:
        file->time_ns = (int64_t)field->value;
        return true;
    case DURATION_NS:
        file->duration_ns = (int64_t)field->value;
        return true;
    case PERIOD:
        file->period = (int64_t)field->value;
        return true;
    default:
        return true;
    }
}

/* Fields come in any order, so locations, which refer to the rest, are read after it. */
static bool read_tables(struct arena *arena, struct pprof_file *file, bool locations, GError **error)
{
    static const char *const names[FIELD_COUNT] = {
        [SAMPLE_TYPE] = "sample type", [MAPPING] = "mapping",         [LOCATION] = "location",
        [FUNCTION] = "function",       [PERIOD_TYPE] = "period type", [DEFAULT_TYPE] = "default sample type"};
    struct cursor rest = file->bytes;
    struct cursor *string = file->strings;
    for (struct wire_field field; wire_next(&rest, &field);) {
        if (field.number == STRING)
            *string++ = (struct cursor){field.bytes.at, field.bytes.end, false};
        else if ((field.number == LOCATION) == locations && !read_field(arena, file, &field, error))
            return FAIL_IN(error, "the %s at offset %td: ", names[field.number],
                           field.start - file->bytes.at);
    }
    return true;
}

static bool count_fields(struct cursor bytes, size_t counts[FIELD_COUNT], GError **error)
{
    struct cursor rest = bytes;
    for (struct wire_field field; wire_next(&rest, &field);) {
        if (!has_its_type(&field))
            return FAIL(error, FAILURE_PROFILE, "the field at offset %td has the wrong type",
                        field.start - bytes.at);
        counts[field.number < FIELD_COUNT ? field.number : 0]++;
    }
    if (rest.damaged)
        return FAIL(error, FAILURE_PROFILE, "the file is %s at offset %td",
                    wire_is_cut_short(rest) ? "cut short in the field" : "damaged", rest.at - bytes.at);
    if (counts[STRING] == 0 || counts[SAMPLE_TYPE] == 0)
        return FAIL(error, FAILURE_PROFILE,
                    "the file ends at offset %zu with no %s: it is cut short, or is other protobuf",
                    cursor_size(bytes), counts[STRING] == 0 ? "strings" : "sample types");
    if (counts[SAMPLE_TYPE] > MAX_METRICS)
        return FAIL(error, FAILURE_TOO_LARGE, "there are more sample types than the limit of %d",
                    MAX_METRICS);
    return counts[STRING] + counts[MAPPING] + counts[FUNCTION] + counts[LOCATION] <= MAX_ENTRIES ||
           FAIL(error, FAILURE_TOO_LARGE,
                "there are more strings, mappings, functions and locations than the limit of %zu",
                MAX_ENTRIES);
}

bool pprof_file_open(struct arena *arena, struct cursor bytes, struct pprof_file *out, GError **error)
{
    size_t counts[FIELD_COUNT] = {0};
    if (!count_fields(bytes, counts, error))
        return false;
    *out = (struct pprof_file){.bytes = bytes,
                               .string_count = counts[STRING],
                               .sample_count = counts[SAMPLE],
                               .strings = ARENA_NEW(arena, struct cursor, counts[STRING]),
                               .types = ARENA_NEW(arena, struct pprof_type, counts[SAMPLE_TYPE]),
                               .mappings = ARENA_NEW(arena, struct pprof_mapping, counts[MAPPING]),
                               .functions = ARENA_NEW(arena, struct pprof_function, counts[FUNCTION]),
                               .locations = ARENA_NEW(arena, struct pprof_location, counts[LOCATION]),
                               .lines = arena_array(arena, sizeof(struct pprof_line))};
    if (!read_tables(arena, out, false, error) || !read_tables(arena, out, true, error))
        return false;
    return cursor_size(out->strings[0]) == 0 ||
           FAIL(error, FAILURE_PROFILE, "the first string, at offset %td, is not the empty one",
                out->strings[0].at - bytes.at);
}

/* Each has its sample types together, and strings that start with the empty one. */
size_t pprof_file_count_profiles(struct cursor bytes)
{
    size_t type_lists = 0, empty_strings = 0;
    uint32_t last = 0;
    for (struct wire_field field; wire_next(&bytes, &field);) {
        if (field.number == STRING) {
            empty_strings += cursor_size(field.bytes) == 0;
        } else {
            type_lists += field.number == SAMPLE_TYPE && last != SAMPLE_TYPE;
            last = field.number;
        }
    }
    return MIN(type_lists, empty_strings);
}

const char *pprof_text(struct arena *arena, const struct pprof_file *file, uint32_t string)
{
    return arena_copy(arena, file->strings[string].at, cursor_size(file->strings[string]));
}

struct pprof_sample pprof_sample_start(struct arena *arena, const struct pprof_file *file)
{
    return (struct pprof_sample){.rest = file->bytes,
                                 .locations = arena_alloc(arena, MAX_DEPTH * sizeof(uint64_t)),
                                 .values = ARENA_NEW(arena, int64_t, file->type_count),
                                 .labels = arena_alloc(arena, MAX_LABELS * sizeof(struct pprof_label))};
}

static bool read_locations(const struct pprof_file *file, struct cursor *ids, struct pprof_sample *sample,
                           GError **error)
{
    uint64_t *locations = sample->locations + sample->depth;
    size_t count = cursor_varints(ids, locations, MAX_DEPTH - sample->depth);
    if (ids->at < ids->end)
        return FAIL(error, FAILURE_TOO_LARGE, "its stack is deeper than the limit of %d frames", MAX_DEPTH);
    const struct pprof_ids known = file->location_ids;
    for (size_t i = 0; i < count; i++) {
        uint32_t index = find_id(&known, locations[i]);
        if (index == PPROF_NONE)
            return fail_missing("location", locations[i], error);
        locations[i] = index;
    }
    sample->depth += count;
    return true;
}

static bool read_label(const struct pprof_file *file, struct cursor message, struct pprof_sample *sample,
                       GError **error)
{
    enum {
        KEY,
        TEXT,
        NUMBER,
        UNIT,
        COUNT
    };
    uint64_t numbers[COUNT] = {0};
    if (sample->label_count == MAX_LABELS)
        return FAIL(error, FAILURE_TOO_LARGE, "it has more labels than the limit of %d", MAX_LABELS);
    struct pprof_label *out = &sample->labels[sample->label_count++];
    if (!read_numbers(message, numbers, COUNT, error))
        return false;
    out->number = (int64_t)numbers[NUMBER];
    return take_string(file, numbers[KEY], &out->key, error) &&
           take_string(file, numbers[TEXT], &out->text, error) &&
           take_string(file, numbers[UNIT], &out->unit, error);
}

static bool read_sample(const struct pprof_file *file, struct cursor message, struct pprof_sample *sample,
                        bool labels_only, GError **error)
{
    enum {
        LOCATION_ID = 1,
        VALUE,
        LABEL
    };
    size_t value_count = sample->depth = sample->label_count = 0;
    for (struct wire_field field; wire_next(&message, &field); message.damaged = field.bytes.damaged) {
        if (field.number == LABEL && !read_label(file, field.bytes, sample, error))
            return false;
        if (field.number == LOCATION_ID && !labels_only && !read_locations(file, &field.bytes, sample, error))
            return false;
        while (field.number == VALUE && !labels_only && field.bytes.at < field.bytes.end) {
            int64_t value = (int64_t)cursor_varint(&field.bytes);
            if (value_count++ < file->type_count)
                sample->values[value_count - 1] = value;
        }
    }
    if (message.damaged)
        return FAIL(error, FAILURE_PROFILE, "it is not well-formed protobuf");
    return labels_only || value_count == file->type_count ||
           FAIL(error, FAILURE_PROFILE, "it has %zu values for %zu sample types", value_count,
                file->type_count);
}

bool pprof_sample_next(const struct pprof_file *file, struct pprof_sample *sample, bool labels_only,
                       GError **error)
{
    struct wire_field field = {0};
    while (wire_next(&sample->rest, &field) && field.number != SAMPLE)
        ;
    sample->offset = field.start - file->bytes.at;
    return read_sample(file, field.bytes, sample, labels_only, error) ||
           FAIL_IN(error, "the sample at offset %zu: ", sample->offset);
}
