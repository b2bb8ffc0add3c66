/* Memory for decoding a message, in which a byte on the wire can stand for a hundred. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/arena.h"
#include "base/varint.h"

struct budget {
    struct arena *arena;
    bool exceeded;
};

/* NULL, from then on, once the arena would pass MEMORY_DECODED. */
void *budget_alloc(struct budget *budget, size_t size);

/* The message, which does not refer to `bytes`. NULL if the budget is exceeded or they are not well formed.
 */
void *budget_unpack(struct budget *budget, const ProtobufCMessageDescriptor *type, struct cursor bytes);
