#include "collect/encode.h"

#include <float.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zstd.h>

#include "base/clock.h"

#define UPLOAD_MAGIC 0x01005245424d4589
#define BUILD_LABEL_BYTES 6
/* Under the server's limit on a gauge's total times its span in milliseconds. */
#define MOST_GAUGE_AREA ((__uint128_t)1 << 78)
/* So that those of all paths add up to a float. */
#define MOST_VARIANCE ((double)FLT_MAX / (2 << PATH_PARENT_BITS))

static const struct {
    const char *name, *unit;
    bool is_heap; /* estimated, and sent whenever the heap is profiled */
} metric_names[METRICS] = {
    [METRIC_CPU] = {"cpu", "ns", .is_heap = false},
    [METRIC_WALL] = {"wall", "ns", .is_heap = false},
    [METRIC_CALLS] = {"calls", "count", .is_heap = false},
    [METRIC_UNWINDS] = {"unwinds", "count", .is_heap = false},
    [METRIC_ALLOC_SPACE] = {"alloc_space", "bytes", .is_heap = true},
    [METRIC_ALLOC_OBJECTS] = {"alloc_objects", "count", .is_heap = true},
    [METRIC_INUSE_SPACE] = {"inuse_space", "bytes", .is_heap = true},
    [METRIC_INUSE_OBJECTS] = {"inuse_objects", "count", .is_heap = true},
    [METRIC_UNCOUNTED] = {"uncounted", "ns", .is_heap = false},
    [METRIC_MISSED_CALLS] = {"missed_calls", "count", .is_heap = false},
};

static const char *const automatic_site_names[SITE_KINDS] = {
    [SITE_INDIRECT_CALL] = "indirect call",
    [SITE_ARGUMENT] = "argument",
    [SITE_MEMCPY] = "memcpy",
    [SITE_MEMMOVE] = "memmove",
    [SITE_MEMSET] = "memset",
    [SITE_MEMCMP] = "memcmp",
    [SITE_MALLOC] = "malloc",
    [SITE_CALLOC] = "calloc",
    [SITE_REALLOC] = "realloc",
    [SITE_ALIGNED_ALLOC] = "aligned_alloc",
    [SITE_NEW] = "new",
    [SITE_MMAP] = "mmap",
};

/* The message is a tree of many small arrays. They are freed together, and a failure to allocate
 * any of them leaves by longjmp. It borrows its strings. */
struct owned_block {
    struct owned_block *next;
    max_align_t bytes[];
};

struct encoder {
    const struct batch *batch;
    const struct origin *origin;
    struct owned_block *blocks;
    jmp_buf no_memory;
};

static void *allocate(struct encoder *encoder, size_t bytes)
{
    progress_note();
    struct owned_block *block = malloc(sizeof *block + bytes);
    if (!block)
        longjmp(encoder->no_memory, 1);
    block->next = encoder->blocks;
    encoder->blocks = block;
    return block->bytes;
}

/* Makes room in a repeated field, adds to one, and makes an empty message. */
#define RESERVE(message, field, count)                                                                       \
    ((message)->field = allocate(encoder, (count) * sizeof *(message)->field))
#define APPEND(message, field, value) ((message)->field[(message)->n_##field++] = (value))
/* NOLINTNEXTLINE(bugprone-macro-parentheses): an initialiser cannot be parenthesised. */
#define CREATE(type, initial) memcpy(allocate(encoder, sizeof(type)), &(type)initial, sizeof(type))

/* The rows of a sorted table that belong to one series. */
struct rows {
    const void *first;
    size_t count;
};

static struct rows rows_of(const struct table *table, uint32_t series, uint32_t *cursor)
{
    uint32_t first = *cursor;
    while (*cursor < table->count && batch_key_series(*(uint64_t *)table_row(table, *cursor)) == series)
        ++*cursor;
    return (struct rows){*cursor > first ? table_row(table, first) : NULL, *cursor - first};
}

static Ember__Label *encode_label(struct encoder *encoder, const char *key, const char *value)
{
    Ember__Label *label = CREATE(Ember__Label, EMBER__LABEL__INIT);
    label->key = (char *)key;
    label->value = memcpy(allocate(encoder, strlen(value) + 1), value, strlen(value) + 1);
    return label;
}

static void encode_labels(struct encoder *encoder, Ember__Upload *upload)
{
    const struct settings *settings = encoder->origin->settings;
    uint32_t module = encoder->origin->program;
    const struct image *program = module ? &modules_get(encoder->batch->modules, module)->image : NULL;
    RESERVE(upload, labels, settings->label_count + 2);
    for (const struct label *label = settings->labels; label < settings->labels + settings->label_count;
         label++)
        APPEND(upload, labels, encode_label(encoder, label->key, label->value));

    struct utsname system;
    if (!settings_label(settings, "host") && uname(&system) == 0 && *system.nodename)
        APPEND(upload, labels, encode_label(encoder, "host", system.nodename));

    if (!settings_label(settings, "build") && program && program->has_build_id) {
        char hex[2 * BUILD_LABEL_BYTES + 1];
        for (size_t i = 0; i < BUILD_LABEL_BYTES; i++)
            snprintf(hex + 2 * i, 3, "%02x", program->fingerprint[i]);
        APPEND(upload, labels, encode_label(encoder, "build", hex));
    }
}

/* Lists a module when a frame first needs it. */
static uint32_t encode_module(struct encoder *encoder, Ember__Upload *upload, uint32_t number)
{
    struct module *module = modules_get(encoder->batch->modules, number);
    struct image *image = &module->image;
    if (module->number_in_upload)
        return module->number_in_upload;
    Ember__Module *out = CREATE(Ember__Module, EMBER__MODULE__INIT);
    out->path = module->path ? module->path : "";
    out->build_id =
        (ProtobufCBinaryData){image->has_build_id ? image->fingerprint_bytes : 0, image->fingerprint};
    APPEND(upload, modules, out);
    return module->number_in_upload = (uint32_t)upload->n_modules;
}

static void encode_frames(struct encoder *encoder, Ember__Upload *upload)
{
    const struct table *table = &encoder->batch->frames;
    Ember__Frames *frames = upload->frames = CREATE(Ember__Frames, EMBER__FRAMES__INIT);
    RESERVE(upload, modules, MIN(encoder->batch->modules->table.count, table->count));
    RESERVE(frames, kind, table->count);
    RESERVE(frames, name, table->count);
    RESERVE(frames, module, table->count);
    RESERVE(frames, offset, table->count);
    RESERVE(frames, pc, table->count);
    TABLE_EACH (struct batch_frame, frame, table) {
        APPEND(frames, kind, frame->kind);
        APPEND(frames, name, frame->name ? frame->name : "");
        APPEND(frames, module, frame->module ? encode_module(encoder, upload, frame->module) : 0);
        APPEND(frames, offset, frame->offset);
        APPEND(frames, pc, frame->pc);
    }
}

static Ember__Paths *encode_paths(struct encoder *encoder)
{
    const struct batch *batch = encoder->batch;
    Ember__Paths *paths = CREATE(Ember__Paths, EMBER__PATHS__INIT);
    RESERVE(paths, parent, batch->paths.count);
    RESERVE(paths, frame, batch->paths.count);
    for (uint32_t path = 1; path <= batch->paths.count; path++) {
        APPEND(paths, parent, batch_path_parent(batch, path));
        APPEND(paths, frame, batch_path_frame(batch, path));
    }
    return paths;
}

static Ember__Metric *start_metric(struct encoder *encoder, enum metric which, size_t most_rows)
{
    Ember__Metric *metric = CREATE(Ember__Metric, EMBER__METRIC__INIT);
    metric->name = (char *)metric_names[which].name;
    metric->unit = (char *)metric_names[which].unit;
    metric->is_gauge = metric_is_gauge(which);
    RESERVE(metric, path, most_rows);
    RESERVE(metric, value, most_rows);
    return metric;
}

/* Only nonsense from a host makes a metric's total run out, and the server would refuse the whole upload. */
static uint64_t most_total(const struct encoder *encoder, enum metric which)
{
    uint64_t span_ms = encoder->batch->duration_ns / MILLISECOND_NS + 1;
    return metric_is_gauge(which) ? (uint64_t)MIN(MOST_GAUGE_AREA / span_ms, UINT64_MAX) : UINT64_MAX;
}

static uint64_t take_from(uint64_t *left, uint64_t value)
{
    value = MIN(value, *left);
    *left -= value;
    return value;
}

/* A gauge with no rows says that it stood at 0, so the heap's metrics are in every series. */
static void encode_amounts(struct encoder *encoder, Ember__Series *series, enum metric which,
                           struct rows rows)
{
    const struct batch_amount *amounts = rows.first;
    size_t count = 0;
    for (size_t i = 0; i < rows.count; i++)
        count += batch_key_metric(amounts[i].key) == which;
    if (metric_names[which].is_heap ? !encoder->batch->live_table : !count)
        return;

    Ember__Metric *metric = start_metric(encoder, which, count);
    APPEND(series, metrics, metric);
    RESERVE(metric, variance, count);
    uint64_t left = most_total(encoder, which);
    for (size_t i = 0; i < rows.count; i++) {
        if (batch_key_metric(amounts[i].key) != which || !amounts[i].sum.value)
            continue;
        APPEND(metric, path, batch_key_path(amounts[i].key));
        APPEND(metric, value, take_from(&left, amounts[i].sum.value));
        if (which != METRIC_UNCOUNTED)
            APPEND(metric, variance, (float)MIN(amounts[i].sum.variance, MOST_VARIANCE));
    }
}

static Ember__Metric *encode_metric(struct encoder *encoder, enum metric which, struct rows rows)
{
    const struct batch_cell *cells = rows.first;
    size_t count = 0;
    for (size_t i = 0; i < rows.count; i++)
        count += cells[i].metrics[which] != 0;

    Ember__Metric *metric = start_metric(encoder, which, count);
    uint64_t left = most_total(encoder, which);
    for (size_t i = 0; i < rows.count; i++) {
        if (!cells[i].metrics[which])
            continue;
        APPEND(metric, path, batch_key_path(cells[i].key));
        APPEND(metric, value, take_from(&left, cells[i].metrics[which]));
    }
    return metric;
}

static Ember__Latencies *encode_latencies(struct encoder *encoder, struct rows cell_rows,
                                          struct rows bucket_rows)
{
    const struct batch_cell *cells = cell_rows.first;
    const struct batch_bucket *buckets = bucket_rows.first;
    Ember__Latencies *latencies = CREATE(Ember__Latencies, EMBER__LATENCIES__INIT);
    RESERVE(latencies, path, cell_rows.count);
    RESERVE(latencies, timed, cell_rows.count);
    RESERVE(latencies, max_ns, cell_rows.count);
    RESERVE(latencies, bucket_count, cell_rows.count);
    RESERVE(latencies, bucket, bucket_rows.count);
    RESERVE(latencies, weight, bucket_rows.count);

    for (size_t i = 0, next = 0; i < cell_rows.count; i++) {
        if (!cells[i].timed)
            continue;
        uint32_t path = batch_key_path(cells[i].key), count = 0;
        for (; next < bucket_rows.count && batch_key_path(buckets[next].key) == path; next++, count++) {
            APPEND(latencies, bucket, (uint32_t)(buckets[next].key - cells[i].key));
            APPEND(latencies, weight, buckets[next].weight);
        }
        APPEND(latencies, path, path);
        APPEND(latencies, timed, cells[i].timed);
        APPEND(latencies, max_ns, cells[i].max_ns);
        APPEND(latencies, bucket_count, count);
    }
    return latencies;
}

static void encode_histogram(struct encoder *encoder, Ember__ValueSummary *out, const struct summary *summary)
{
    uint64_t weights[SIZE_BUCKETS];
    summary_histogram(summary, weights);
    size_t most = summary->floor ? SIZE_BUCKETS : summary->size;
    RESERVE(out, bucket, most);
    RESERVE(out, weight, most);
    for (uint32_t bucket = 0; bucket < SIZE_BUCKETS && out->n_bucket < most; bucket++) {
        if (!weights[bucket])
            continue;
        APPEND(out, bucket, bucket);
        APPEND(out, weight, weights[bucket]);
    }
}

static Ember__ValueSummary *encode_values(struct encoder *encoder, const struct batch_value *value)
{
    const struct summary *summary = value->summary;
    Ember__ValueSummary *out = CREATE(Ember__ValueSummary, EMBER__VALUE_SUMMARY__INIT);
    out->site = value->name ? value->name : (char *)automatic_site_names[value->kind];
    out->location = value->location;
    out->kind = value->kind == SITE_TEXT        ? EMBER__VALUE_KIND__VALUE_KIND_TEXT
                : site_has_targets(value->kind) ? EMBER__VALUE_KIND__VALUE_KIND_TARGET
                                                : EMBER__VALUE_KIND__VALUE_KIND_INTEGER;
    out->path = value->path;
    out->total = summary->total;
    out->floor = summary->floor;
    if (!summary_adds_up(summary)) {
        out->floor = summary->total;
        return out;
    }

    if (value->kind == SITE_TEXT)
        RESERVE(out, text, summary->size);
    else
        RESERVE(out, number, summary->size);
    RESERVE(out, count, summary->size);
    RESERVE(out, error, summary->size);
    for (unsigned i = 0; i < summary->size; i++) {
        uint64_t number = summary->entries[i].value;
        if (value->kind == SITE_TEXT)
            APPEND(out, text, (char *)summary_text(summary, i));
        else
            APPEND(out, number,
                   site_has_targets(value->kind) ? batch_target_frame(encoder->batch, number)
                                                 : (int64_t)number);
        APPEND(out, count, summary_count(summary, i));
        APPEND(out, error, summary_count(summary, i) - summary->entries[i].seen);
    }
    if (out->kind == EMBER__VALUE_KIND__VALUE_KIND_INTEGER)
        encode_histogram(encoder, out, summary);
    return out;
}

static Ember__Series *encode_series(struct encoder *encoder, const struct batch_series *from,
                                    struct rows cells, struct rows buckets, struct rows amounts,
                                    struct rows values)
{
    Ember__Series *series = CREATE(Ember__Series, EMBER__SERIES__INIT);
    RESERVE(series, labels, 1 + LABEL_KEYS);
    APPEND(series, labels, encode_label(encoder, "thread", from->thread));
    const struct label_texts *texts = encoder->origin->labels;
    for (unsigned key = 0; key < LABEL_KEYS; key++) {
        const char *value = label_texts_value(texts, from->labels, key);
        if (value)
            APPEND(series, labels, encode_label(encoder, texts->keys[key], value));
    }
    RESERVE(series, metrics, METRICS);
    for (unsigned which = 0; which < (encoder->batch->has_counts ? CELL_METRICS : CLOCKS); which++)
        APPEND(series, metrics, encode_metric(encoder, which, cells));
    for (unsigned which = CELL_METRICS; which < METRICS; which++)
        encode_amounts(encoder, series, which, amounts);
    series->latencies = encode_latencies(encoder, cells, buckets);
    RESERVE(series, values, values.count);
    for (size_t i = 0; i < values.count; i++)
        APPEND(series, values, encode_values(encoder, (const struct batch_value *)values.first + i));
    return series;
}

static void encode_every_series(struct encoder *encoder, Ember__Upload *upload)
{
    const struct batch *batch = encoder->batch;
    RESERVE(upload, series, batch->series.count);
    for (uint32_t number = 0, cell = 0, bucket = 0, amount = 0, value = 0; number < batch->series.count;
         number++) {
        const struct batch_series *series = table_row(&batch->series, number);
        APPEND(upload, series,
               encode_series(encoder, series, rows_of(&batch->cells, number, &cell),
                             rows_of(&batch->buckets, number, &bucket),
                             rows_of(&batch->amounts, number, &amount),
                             rows_of(&batch->values, number, &value)));
    }
}

/* protobuf-c hands over the message a piece at a time, and zstd takes it so: it is never whole. */
struct compressor {
    ProtobufCBuffer base;
    ZSTD_CCtx *context;
    ZSTD_outBuffer out;
    bool has_failed;
};

static void compressor_append(ProtobufCBuffer *buffer, size_t length, const uint8_t *data)
{
    struct compressor *compressor = (struct compressor *)buffer;
    progress_note();
    for (ZSTD_inBuffer in = {data, length, 0}; in.pos < in.size && !compressor->has_failed;)
        compressor->has_failed =
            ZSTD_isError(ZSTD_compressStream(compressor->context, &compressor->out, &in));
}

static struct upload *compress(const Ember__Upload *message)
{
    size_t plain_bytes = ember__upload__get_packed_size(message),
           most_bytes = ZSTD_compressBound(plain_bytes);
    struct upload *upload = malloc(sizeof *upload + most_bytes);
    struct compressor compressor = {.base.append = compressor_append, .context = ZSTD_createCCtx()};
    compressor.has_failed = !upload || !compressor.context;
    if (!compressor.has_failed) {
        compressor.out = (ZSTD_outBuffer){upload->body, most_bytes, 0};
        ZSTD_CCtx_setParameter(compressor.context, ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(compressor.context, ZSTD_c_checksumFlag, 1);
        ZSTD_CCtx_setPledgedSrcSize(compressor.context, plain_bytes);
        ember__upload__pack_to_buffer(message, &compressor.base);
        compressor.has_failed |= ZSTD_endStream(compressor.context, &compressor.out) != 0;
    }
    ZSTD_freeCCtx(compressor.context);

    struct upload *fitted =
        compressor.has_failed ? NULL : realloc(upload, sizeof *upload + compressor.out.pos);
    if (fitted)
        fitted->size_bytes = compressor.out.pos;
    else
        free(upload);
    return fitted;
}

/* Drawn afresh each time, so that no two children of a fork share a sequence. The time and the
 * process id keep ids apart even where a sandbox refuses getrandom. */
static void draw_id(uint64_t id[2])
{
    if (getrandom(id, 2 * sizeof *id, GRND_INSECURE) != 2 * sizeof *id)
        id[0] = id[1] = (uintptr_t)id;
    id[0] ^= clock_read_ns(CLOCK_REALTIME);
    id[1] ^= (uint64_t)getpid();
}

static struct upload *encode(struct encoder *encoder)
{
    const struct batch *batch = encoder->batch;
    uint64_t id[2];
    draw_id(id);
    TABLE_EACH (struct module, module, &batch->modules->table)
        module->number_in_upload = 0;
    Ember__Health health = batch->health;
    Ember__Upload message = EMBER__UPLOAD__INIT;
    message.magic = UPLOAD_MAGIC;
    message.id = (ProtobufCBinaryData){sizeof id, (uint8_t *)id};
    message.service = (char *)encoder->origin->settings->service;
    message.start_unix_ns = (int64_t)batch->start_unix_ns;
    message.duration_ns = batch->duration_ns;
    message.health = &health;
    message.process = encoder->origin->process;
    message.paths = encode_paths(encoder);
    encode_labels(encoder, &message);
    encode_frames(encoder, &message);
    encode_every_series(encoder, &message);

    struct upload *upload = compress(&message);
    if (upload) {
        upload->next = NULL;
        upload->audience = 0;
        memcpy(upload->id, id, sizeof id);
        upload->start_unix_ns = batch->start_unix_ns;
        upload->duration_ns = batch->duration_ns;
        upload->boot_date_ms = batch->boot_date_ms;
    }
    return upload;
}

static NOINLINE struct upload *try_encode(struct encoder *encoder)
{
    if (setjmp(encoder->no_memory))
        return NULL;
    return encode(encoder);
}

struct upload *encode_batch(const struct batch *batch, const struct origin *origin)
{
    struct encoder encoder = {.batch = batch, .origin = origin};
    struct upload *upload = try_encode(&encoder);
    for (struct owned_block *block = encoder.blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    return upload;
}
