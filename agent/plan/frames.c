#include "plan/frames.h"

#include "unwind/cfi.h"

#define WINDOW_BYTES 128
#define LONGEST_TABLE_BYTES (16 * MIB)
/* The caller's stack pointer is above any return address that the call has pushed. */
#define CFA_AT_ENTRY (MACHINE_RECORD_TOPS_FRAME ? (int32_t)sizeof(uintptr_t) : 0)

#define READER_OF(object)                                                                                    \
    (&(struct memory_reader){                                                                                \
        .window = (uint8_t[WINDOW_BYTES]){0}, .window_bytes = WINDOW_BYTES, .foreign = &(object)->memory})

uint32_t frames_count(struct object *object)
{
    struct cfi_index_header header;
    uint32_t index = object->image.unwind_index;
    return index && object_read(object, index, &header, sizeof header) && header.form == CFI_USUAL_INDEX
               ? MIN(header.count, (object->image.size_bytes - index) / sizeof(struct cfi_entry))
               : 0;
}

static struct cfi_entry entry_at(struct object *object, uint32_t number)
{
    struct cfi_entry entry;
    uint32_t table = object->image.unwind_index + sizeof(struct cfi_index_header);
    object_peek(object, table + number * (uint32_t)sizeof entry, &entry, sizeof entry);
    return entry;
}

static uint32_t start_of(const struct object *object, struct cfi_entry entry)
{
    return object->image.unwind_index + (uint32_t)entry.function;
}

uint32_t frames_start(struct object *object, uint32_t number)
{
    return number < frames_count(object) ? start_of(object, entry_at(object, number)) : 0;
}

uint32_t frames_rank(struct object *object, uint32_t offset)
{
    uint32_t low = 0;
    for (uint32_t high = frames_count(object); low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (start_of(object, entry_at(object, middle)) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool frames_get(struct object *object, uint32_t number, struct extent *extent)
{
    if (number >= frames_count(object))
        return false;
    struct cfi_entry entry = entry_at(object, number);
    struct cfi_outline outline;
    uint32_t start = start_of(object, entry);
    if (!cfi_read_outline(READER_OF(object), object->image.unwind_index + (uint32_t)entry.description,
                          object->image.first_address, &outline) ||
        outline.size_bytes > UINT32_MAX - start)
        return false;
    *extent = (struct extent){start, start + (uint32_t)outline.size_bytes, (uint32_t)outline.exception_table};
    return true;
}

bool frames_find(struct object *object, uint32_t offset, struct extent *extent)
{
    return frames_get(object, frames_rank(object, offset) - 1, extent) && offset >= extent->start &&
           offset < extent->end;
}

int32_t frames_depth_at(struct object *object, uint32_t offset)
{
    struct cfi cfi = {.reader = READER_OF(object), .index = object->image.unwind_index};
    if (!cfi_find_rules(&cfi, offset))
        return DEPTH_UNDESCRIBED;
    const struct rules *rules = &cfi.rules;
    bool is_plain = !cfi.is_signal_frame && rules->registers[REGISTER_RETURN].kind != RULE_UNDEFINED &&
                    rules->cfa.kind == RULE_IN_REGISTER && rules->cfa.value == REGISTER_SP &&
                    rules->cfa_offset >= 0;
    return is_plain ? rules->cfa_offset - CFA_AT_ENTRY : DEPTH_UNKNOWN;
}

/* C, C++ and Rust all use the table that gcc made for C++: a header, and then ranges of calls. */
bool frames_each_landing(struct object *object, struct extent extent, landing_visit *visit, void *context)
{
    if (!extent.exception_table)
        return true;
    struct cursor table = {READER_OF(object), extent.exception_table,
                           extent.exception_table + LONGEST_TABLE_BYTES, false};
    uint8_t encoding = (uint8_t)cursor_unsigned(&table, 1);
    uint64_t base = encoding == CFI_POINTER_OMITTED
                        ? extent.start
                        : cfi_read_offset(&table, encoding, object->image.first_address);
    if (cursor_unsigned(&table, 1) != CFI_POINTER_OMITTED)
        cursor_uleb(&table); /* Where its types are. */
    encoding = (uint8_t)cursor_unsigned(&table, 1);
    struct cursor ranges = cursor_take(&table, cursor_uleb(&table));
    while (cursor_has_more(&ranges)) {
        uint64_t start = extent.start + cfi_read_offset(&ranges, encoding, 0);
        uint64_t end = start + cfi_read_offset(&ranges, encoding, 0);
        uint64_t landing = cfi_read_offset(&ranges, encoding, 0);
        cursor_uleb(&ranges);    /* Its action. */
        if (start >= extent.end) /* The parts of a function may share the end of a table. */
            break;
        if (landing && !ranges.has_failed)
            visit(context, (uint32_t)start, (uint32_t)MIN(end, extent.end), (uint32_t)(base + landing));
    }
    return !ranges.has_failed;
}
