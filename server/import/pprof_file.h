/* The tables of a pprof file (profile.proto), with every reference between them checked. They point into the
 * file's bytes. Samples, which are most of a file, are decoded one at a time. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/varint.h"

#define PPROF_NONE UINT32_MAX

/* Every uint32_t here that is not a count or a line is an index: of a string, unless it says otherwise. */
struct pprof_type {
    uint32_t name, unit;
};

struct pprof_mapping {
    uint64_t start, limit, file_offset;
    uint32_t path, build_id;
};

struct pprof_function {
    uint32_t name, file;
};

struct pprof_line {
    uint32_t function; /* Of a function, or PPROF_NONE. */
    uint32_t line;
};

struct pprof_location {
    uint64_t address;
    uint32_t mapping;                /* Of a mapping, or PPROF_NONE. */
    uint32_t first_line, line_count; /* The innermost call comes first. */
};

struct pprof_label {
    uint32_t key, text; /* With a text of 0, it is a number. */
    int64_t number;
    uint32_t unit;
};

struct pprof_ids {
    size_t count;
    struct intern_table *sparse; /* NULL if they are 1, 2, 3 and so on. */
};

struct pprof_file {
    struct cursor bytes;
    size_t string_count, type_count, sample_count;
    struct pprof_ids mapping_ids, function_ids, location_ids;
    struct cursor *strings;
    struct pprof_type *types, period_type;
    struct pprof_mapping *mappings;
    struct pprof_function *functions;
    struct pprof_location *locations;
    GArray *lines; /* struct pprof_line. */
    int64_t time_ns, duration_ns, period;
    uint32_t default_type;
};

MUST_USE bool pprof_file_open(struct arena *arena, struct cursor bytes, struct pprof_file *out,
                              GError **error);

/* For a file that could not be read: how many profiles it seems to hold, one after another. */
size_t pprof_file_count_profiles(struct cursor bytes);

/* A copy in the arena, which ends at the string's first NUL. */
const char *pprof_text(struct arena *arena, const struct pprof_file *file, uint32_t string);

struct pprof_sample {
    struct cursor rest; /* Of the file. */
    size_t offset;
    size_t depth, label_count;
    uint64_t *locations; /* Indexes. The innermost comes first. */
    int64_t *values;     /* One for each type. */
    struct pprof_label *labels;
};

/* Room for one sample, placed before the file's first. */
struct pprof_sample pprof_sample_start(struct arena *arena, const struct pprof_file *file);

/* Call it at most `sample_count` times. With `labels_only` it leaves the locations and values out. */
MUST_USE bool pprof_sample_next(const struct pprof_file *file, struct pprof_sample *sample, bool labels_only,
                                GError **error);
