/* The protobuf wire format, read in place. protobuf-c would allocate every sample of a pprof file, and could
 * not say at which offset a bad one is. */
#pragma once

#include "base/varint.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

struct wire_field {
    const uint8_t *start; /* Of its tag. */
    uint32_t number;
    enum wire_type type;
    struct cursor bytes; /* A varint's own bytes, so that one number reads like a packed list of them. */
    uint64_t value;      /* Of a varint; otherwise 0. */
};

/* False at the end of the message, or where it is not well formed. Then it is `damaged`, and has not moved;
 * wire_is_cut_short tells whether more bytes would have mended it. */
static inline bool wire_next(struct cursor *message, struct wire_field *field)
{
    if (message->at == message->end || message->damaged)
        return false;
    struct cursor rest = *message;
    uint64_t tag = cursor_index(&rest, (size_t)1 << 32), size = 0;
    *field = (struct wire_field){.start = message->at, .number = tag >> 3, .type = tag & 7};
    const uint8_t *payload = rest.at;
    if (field->type == WIRE_VARINT) {
        field->value = cursor_varint(&rest);
    } else if (field->type == WIRE_BYTES) {
        size = cursor_varint(&rest);
        payload = rest.at;
    } else {
        size = field->type == WIRE_FIXED64 ? 8 : field->type == WIRE_FIXED32 ? 4 : UINT64_MAX;
    }
    message->damaged = rest.damaged || field->number == 0 || size > cursor_size(rest);
    if (message->damaged)
        return false;
    message->at = rest.at + size;
    field->bytes = (struct cursor){payload, message->at, false};
    return true;
}

static inline bool wire_is_cut_short(struct cursor message)
{
    message.damaged = false;
    uint64_t tag = cursor_varint(&message), type = tag & 7;
    if (message.damaged)
        return message.at == message.end;
    return tag >> 3 > 0 && tag >> 32 == 0 && (type <= WIRE_BYTES || type == WIRE_FIXED32);
}
