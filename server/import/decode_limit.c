#include "import/decode_limit.h"

#include "base/memory.h"

void *decode_limit_alloc(struct decode_limit *limit, size_t size)
{
    limit->exceeded |= limit->arena->size_bytes + size > memory_limit(MEMORY_DECODED);
    return limit->exceeded ? NULL : arena_alloc(limit->arena, size);
}

static void *allocate(void *limit, size_t size)
{
    return decode_limit_alloc(limit, size);
}

static void keep(void *limit, void *pointer)
{
    (void)limit;
    (void)pointer;
}

void *decode_limit_unpack(struct decode_limit *limit, const ProtobufCMessageDescriptor *type,
                          struct cursor bytes)
{
    ProtobufCAllocator allocator = {allocate, keep, limit};
    return protobuf_c_message_unpack(type, &allocator, cursor_size(bytes), bytes.at);
}
