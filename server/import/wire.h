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

/* A cursor that crosses a call goes through memory, in pieces of one size and out in another, which stalls
 * the processor for longer than a small message takes to read. */
#define WIRE_INLINE __attribute__((always_inline)) static inline

WIRE_INLINE bool wire_next_of_any_size(struct cursor *message, struct wire_field *field)
{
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

/* False at the end of the message, or where it is not well formed. Then it is `damaged`, and has not moved;
 * wire_is_cut_short tells whether more bytes would have mended it.
 *
 * Nearly every field is a tag of one byte, and a number or a length of one or two. Which of the two is close
 * to random, so that is read without a branch. */
WIRE_INLINE bool wire_next(struct cursor *message, struct wire_field *field)
{
    const uint8_t *at = message->at;
    size_t left = cursor_size(*message);
    if (left == 0 || message->damaged)
        return false;
    size_t tag = at[0], second = left > 1 ? at[1] >> 7 : 1, head = 2 + second;
    if (head <= left && tag >= 8 && !(tag & (0x80 | (7 & ~WIRE_BYTES))) && at[head - 1] < 0x80) {
        size_t number = (at[1] & 0x7f) | (at[head - 1] & -second) << 7;
        bool is_bytes = tag & WIRE_BYTES;
        if (!is_bytes || number <= left - head) {
            message->at += head + (is_bytes ? number : 0);
            *field = (struct wire_field){at,
                                         tag >> 3,
                                         tag & 7,
                                         {at + (is_bytes ? head : 1), message->at, false},
                                         is_bytes ? 0 : number};
            return true;
        }
    }
    return wire_next_of_any_size(message, field);
}

static inline bool wire_is_cut_short(struct cursor message)
{
    message.damaged = false;
    uint64_t tag = cursor_varint(&message), type = tag & 7;
    if (message.damaged)
        return message.at == message.end;
    return tag >> 3 > 0 && tag >> 32 == 0 && (type <= WIRE_BYTES || type == WIRE_FIXED32);
}
