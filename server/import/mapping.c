#include "import/mapping.h"

#include <string.h>

/* Where the usual linkers put a program that is not position-independent. */
#define FIXED_BASE 0x400000

/* Then its addresses are kept as they are, which is what people look up in a disassembly. */
static bool runs_as_linked(const struct mapping *mapping)
{
    return mapping->start - mapping->file_offset == FIXED_BASE || mapping->start == 0;
}

void mapping_add_module(struct mapping *mapping, struct builder *builder, struct module module)
{
    size_t size = strlen(module.path);
    size -= g_str_has_suffix(module.path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0;
    module.path = builder_text(builder, module.path, size);
    module.by_file_offset = !mapping->is_as_linked && !runs_as_linked(mapping);
    mapping->module = *module.path ? builder_module(builder, &module) : 0;
}

uint32_t mapping_frame(const struct mapping *mapping, struct builder *builder, uint64_t address)
{
    struct frame frame = {.kind = FRAME_CODE, .symbol = builder_text(builder, "", 0), .offset = address};
    if (!mapping || !mapping->module)
        return address ? builder_frame(builder, &frame) : builder_marker(builder, "[unknown]");
    /* Some writers have already made the address relative to the file. */
    if (!runs_as_linked(mapping) && address >= mapping->start && address < mapping->limit)
        frame.offset = address - mapping->start + mapping->file_offset;
    frame.module = mapping->module;
    frame.pc_offset = frame.offset;
    return builder_frame(builder, &frame);
}
