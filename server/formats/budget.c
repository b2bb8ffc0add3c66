#include "formats/budget.h"

#include "profile/memory.h"

void *budget_alloc(struct budget *budget, size_t size)
{
    budget->exceeded |= budget->arena->size_bytes + size > memory_limit(MEMORY_DECODED);
    return budget->exceeded ? NULL : arena_alloc(budget->arena, size);
}

static void *allocate(void *budget, size_t size)
{
    return budget_alloc(budget, size);
}

static void keep(void *budget, void *pointer)
{
    (void)budget;
    (void)pointer;
}

void *budget_unpack(struct budget *budget, const ProtobufCMessageDescriptor *type, struct cursor bytes)
{
    ProtobufCAllocator allocator = {allocate, keep, budget};
    return protobuf_c_message_unpack(type, &allocator, cursor_size(bytes), bytes.at);
}
