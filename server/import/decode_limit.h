/* Memory for decoding a message, in which a byte on the wire can stand for a hundred. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/arena.h"
#include "base/varint.h"

struct decode_limit {
    struct arena *arena;
    bool exceeded;
};

/* NULL, from then on, once the arena would pass MEMORY_DECODED. */
void *decode_limit_alloc(struct decode_limit *limit, size_t size);

/* The message, which does not refer to `bytes`. NULL if the limit is exceeded or they are not well formed.
 */
void *decode_limit_unpack(struct decode_limit *limit, const ProtobufCMessageDescriptor *type,
                          struct cursor bytes);
