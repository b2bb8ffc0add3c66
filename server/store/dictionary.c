#include "store/dictionary.h"

#include <string.h>

#include "base/intern.h"
#include "base/text.h"

/* What a hash table and an array spend on each record, beyond the arena. */
#define RECORD_OVERHEAD_BYTES 48

/* In place of a frame's kind: the record is the number of an earlier frame, and an address within it. A
 * sampled function has a frame for each address, and its name is stored once for them all. */
#define FRAME_AT_ADDRESS (FRAME_MARKER + 1)
/* Likewise, for a source line and whether the call was inlined. */
#define FRAME_AT_LINE (FRAME_MARKER + 2)

/* A frame of one of those two kinds. */
struct detail {
    uint64_t value;
    uint32_t frame, kind, number;
};

/* Modules and frames are interned as the very records that are stored. */
struct dictionary {
    struct arena arena;
    struct intern_table *modules, *frames;
    struct path_table *paths;
    /* Details are most frames, and this finds them without making their records. */
    GArray *details;
    struct slots detail_slots; /* Their numbers are 1 + an index. */
};

struct dictionary *dictionary_create(void)
{
    struct dictionary *dictionary = g_new0(struct dictionary, 1);
    dictionary->modules = intern_table_create(&dictionary->arena);
    dictionary->frames = intern_table_create(&dictionary->arena);
    dictionary->paths = path_table_create(&dictionary->arena);
    dictionary->details = arena_array(&dictionary->arena, sizeof(struct detail));
    slots_init(&dictionary->detail_slots);
    return dictionary;
}

void dictionary_destroy(struct dictionary *dictionary)
{
    slots_deinit(&dictionary->detail_slots);
    arena_clear(&dictionary->arena);
    g_free(dictionary);
}

size_t dictionary_size_bytes(const struct dictionary *dictionary)
{
    size_t records = (size_t)intern_count(dictionary->modules) + intern_count(dictionary->frames);
    return dictionary->arena.size_bytes + records * RECORD_OVERHEAD_BYTES +
           path_table_size_bytes(dictionary->paths) + dictionary->details->len * sizeof(struct detail) +
           slots_size_bytes(&dictionary->detail_slots);
}

/* Indexed by, and giving, a frame's `module` field. */
static uint32_t *add_modules(struct dictionary *dictionary, const struct stacks *stacks, struct arena *arena)
{
    uint32_t *numbers = ARENA_NEW(arena, uint32_t, stacks->module_count + 1);
    GString *record = arena_string(arena);
    for (size_t i = 0; i < stacks->module_count; i++) {
        blob_put_text(g_string_truncate(record, 0), stacks->modules[i].path);
        blob_put_bytes(record, stacks->modules[i].build_id, stacks->modules[i].build_id_size);
        if (stacks->modules[i].by_file_offset)
            blob_put_varint(record, 1);
        numbers[i + 1] = intern(dictionary->modules, record->str, record->len) + 1;
    }
    return numbers;
}

static uint32_t add_function(struct dictionary *dictionary, const struct frame *frame, uint32_t module,
                             GString *buffer)
{
    size_t symbol_size = strlen(frame->symbol) + 1, file_size = frame->file ? strlen(frame->file) + 1 : 0;
    if (buffer->len < 4 * VARINT_MAX_BYTES + symbol_size + file_size)
        g_string_set_size(buffer, 4 * VARINT_MAX_BYTES + symbol_size + file_size);

    uint8_t *record = (uint8_t *)buffer->str;
    uint8_t *at = put_varint(record, frame->kind);
    at = put_varint(at, module);
    at = put_varint(at, frame->offset);
    at = put_varint(at, 0);
    at = mempcpy(at, frame->symbol, symbol_size);
    if (frame->file)
        at = mempcpy(at, frame->file, file_size);
    return intern(dictionary->frames, record, at - record);
}

static uint32_t add_detail(struct dictionary *dictionary, unsigned kind, uint32_t frame, uint64_t value)
{
    uint32_t hash = slots_hash_pair(&dictionary->detail_slots, frame ^ value >> 32, value);
    struct slot *slot = NULL;
    while ((slot = slots_find(&dictionary->detail_slots, hash, slot))->number != 0) {
        const struct detail *known = &g_array_index(dictionary->details, struct detail, slot->number - 1);
        if (known->value == value && known->frame == frame && known->kind == kind)
            return known->number;
    }
    uint8_t record[3 * VARINT_MAX_BYTES];
    uint8_t *at = put_varint(put_varint(put_varint(record, kind), frame), value);
    struct detail detail = {value, frame, kind, intern(dictionary->frames, record, at - record)};
    slots_fill(&dictionary->detail_slots, slot,
               (struct slot){hash, g_array_append_val(dictionary->details, detail)->len});
    return detail.number;
}

/* A function's frames mostly share the very memory of its name, and comparing addresses is quicker than
 * interning. */
#define RECENT_BITS 11

struct recent_function {
    const struct frame *frame;
    uint32_t number;
};

static bool is_same_function(const struct frame *a, const struct frame *b)
{
    return a->symbol == b->symbol && a->file == b->file && a->offset == b->offset && a->module == b->module &&
           a->kind == b->kind;
}

static uint32_t *add_frames(struct dictionary *dictionary, const struct stacks *stacks, struct arena *arena)
{
    const uint32_t *modules = add_modules(dictionary, stacks, arena);
    uint32_t *numbers = ARENA_NEW(arena, uint32_t, stacks->frame_count);
    struct recent_function *recent = ARENA_NEW(arena, struct recent_function, 1 << RECENT_BITS);
    GString *buffer = arena_string(arena);
    for (size_t i = 0; i < stacks->frame_count; i++) {
        const struct frame *frame = &stacks->frames[i];
        struct recent_function *function =
            &recent[(uintptr_t)frame->symbol * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
        if (!function->frame || !is_same_function(function->frame, frame))
            *function = (struct recent_function){
                frame, add_function(dictionary, frame, modules[frame->module], buffer)};
        numbers[i] = function->number;
        if (frame->pc_offset != 0)
            numbers[i] = add_detail(dictionary, FRAME_AT_ADDRESS, numbers[i],
                                    zigzag((int64_t)(frame->pc_offset - frame->offset)));
        if (frame->line != 0 || frame->inlined)
            numbers[i] = add_detail(dictionary, FRAME_AT_LINE, numbers[i],
                                    (uint64_t)frame->line << 1 | frame->inlined);
    }
    return numbers;
}

static void put_records(GString *chunk, const struct intern_table *table, uint32_t first)
{
    blob_put_varint(chunk, intern_count(table) - first);
    for (uint32_t i = first; i < intern_count(table); i++)
        blob_put_bytes(chunk, intern_get(table, i).bytes, intern_get(table, i).size);
}

static void put_paths(GString *chunk, const struct path_table *table, uint32_t first)
{
    size_t count = table->count - first;
    uint8_t *at = put_varint(blob_reserve(chunk, (1 + 2 * count) * VARINT_MAX_BYTES), count);
    for (uint32_t i = first; i < table->count; i++)
        if (table->paths[i].parent == i - 1)
            *at++ = 0;
        else
            at = put_varint(at, i - 1 - table->paths[i].parent);
    for (uint32_t i = first; i < table->count; i++)
        at = put_varint(at, table->paths[i].frame);
    blob_commit(chunk, at);
}

struct renumbering dictionary_add(struct dictionary *dictionary, const struct stacks *stacks,
                                  struct arena *arena)
{
    const uint32_t *frames = add_frames(dictionary, stacks, arena);
    uint32_t *paths = ARENA_NEW(arena, uint32_t, stacks->path_count);
    for (size_t i = 1; i < stacks->path_count; i++)
        paths[i] = path_table_intern(dictionary->paths, paths[stacks->paths[i].parent],
                                     frames[stacks->paths[i].frame]);
    return (struct renumbering){frames, paths};
}

bool dictionary_write_chunk(const struct dictionary *dictionary, struct dictionary_position *position,
                            GString *chunk)
{
    struct dictionary_position end = {intern_count(dictionary->modules), intern_count(dictionary->frames),
                                      dictionary->paths->count - 1};
    if (memcmp(&end, position, sizeof end) == 0)
        return false;
    put_records(chunk, dictionary->modules, position->modules);
    put_records(chunk, dictionary->frames, position->frames);
    put_paths(chunk, dictionary->paths, position->paths + 1);
    *position = end;
    return true;
}

static struct module take_module(struct cursor *record)
{
    const char *path = cursor_text(record);
    struct cursor build_id = cursor_bytes(record);
    struct module module = {.path = path, .build_id = build_id.at, .build_id_size = cursor_size(build_id)};
    module.by_file_offset = cursor_size(*record) > 0 && cursor_varint(record);
    return module;
}

GArray *dictionary_list_builds(const struct dictionary *dictionary, struct dictionary_position position,
                               struct arena *arena)
{
    GArray *builds = arena_array(arena, sizeof(const char *));
    for (uint32_t i = position.modules; i < intern_count(dictionary->modules); i++) {
        struct interned bytes = intern_get(dictionary->modules, i);
        struct cursor record = cursor_over(bytes.bytes, bytes.size);
        struct module module = take_module(&record);
        if (module.build_id_size > 0)
            g_array_append_vals(builds,
                                &(const char *){text_hex(arena, module.build_id, module.build_id_size)}, 1);
    }
    return builds;
}

static void update_stacks(struct dictionary_reader *reader)
{
    reader->stacks.module_count = reader->modules->len;
    reader->stacks.modules = (const struct module *)reader->modules->data;
    reader->stacks.frame_count = reader->frames->len;
    reader->stacks.frames = (const struct frame *)reader->frames->data;
    reader->stacks.path_count = reader->paths->len;
    reader->stacks.paths = (const struct path *)reader->paths->data;
}

void dictionary_reader_init(struct dictionary_reader *reader, struct arena *arena, int64_t id)
{
    *reader = (struct dictionary_reader){
        .stacks.id = id,
        .modules = arena_array(arena, sizeof(struct module)),
        .frames = arena_array(arena, sizeof(struct frame)),
        .paths = g_array_set_size(arena_array(arena, sizeof(struct path)), 1),
    };
    update_stacks(reader);
}

static void read_module(struct dictionary_reader *reader, struct cursor *record)
{
    struct module module = take_module(record);
    g_array_append_val(reader->modules, module);
}

static void read_frame(struct dictionary_reader *reader, struct cursor *record)
{
    struct frame frame = {0};
    uint64_t kind = cursor_index(record, FRAME_WATCHED + 1);
    if ((kind == FRAME_AT_ADDRESS || kind == FRAME_AT_LINE) && reader->frames->len == 0) {
        record->damaged = true;
    } else if (kind == FRAME_AT_ADDRESS) {
        frame = g_array_index(reader->frames, struct frame, cursor_index(record, reader->frames->len));
        frame.pc_offset = frame.offset + (uint64_t)cursor_signed(record);
    } else if (kind == FRAME_AT_LINE) {
        frame = g_array_index(reader->frames, struct frame, cursor_index(record, reader->frames->len));
        uint64_t line = cursor_varint(record);
        frame.line = line >> 1;
        frame.inlined = line & 1;
    } else {
        frame.kind = (enum frame_kind)kind;
        frame.module = cursor_index(record, reader->modules->len + 1);
        frame.offset = cursor_varint(record);
        frame.pc_offset = cursor_varint(record);
        frame.symbol = cursor_text(record);
        frame.file = cursor_size(*record) > 0 ? cursor_text(record) : NULL;
    }
    g_array_append_val(reader->frames, frame);
}

static void read_records(struct dictionary_reader *reader, struct cursor *chunk,
                         void (*read_record)(struct dictionary_reader *, struct cursor *))
{
    for (size_t count = cursor_count_of(chunk, sizeof(struct frame)); count > 0; count--) {
        struct cursor record = cursor_bytes(chunk);
        read_record(reader, &record);
        chunk->damaged |= record.damaged;
    }
}

static void read_paths(struct dictionary_reader *reader, struct cursor *chunk)
{
    size_t first = reader->paths->len;
    size_t end = first + cursor_count_of(chunk, sizeof(struct path));
    struct path *paths = (struct path *)g_array_set_size(reader->paths, end)->data;
    for (size_t i = first; i < end; i++)
        paths[i].parent = i - 1 - cursor_index(chunk, i);
    for (size_t i = first; i < end; i++)
        paths[i].frame = cursor_index(chunk, reader->frames->len);
}

bool dictionary_reader_add(struct dictionary_reader *reader, struct cursor chunk)
{
    read_records(reader, &chunk, read_module);
    read_records(reader, &chunk, read_frame);
    read_paths(reader, &chunk);
    update_stacks(reader);
    return !chunk.damaged;
}
