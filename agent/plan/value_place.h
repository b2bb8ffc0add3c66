/* Where an object is as a function is entered, or as it returns. */
#pragma once

#include "record/plan.h"

#define PLACE_MOST_PIECES 4

struct place {
    enum place_kind {
        PLACE_UNKNOWN,
        PLACE_REGISTERS,
        PLACE_MEMORY,
        PLACE_CONSTANT,
    } kind;

    /* In registers. A part that is in no piece is in a vector register, or nowhere. */
    struct piece {
        uint8_t start, size_bytes, source;
    } pieces[PLACE_MOST_PIECES];
    unsigned piece_count;

    /* In memory, from a pointer that is got as struct plan_value says. */
    uint8_t source;
    int32_t offsets[PLAN_MOST_READS];
    unsigned read_count;

    int64_t offset; /* from that pointer, or the first piece's start; or the constant */
};

static inline struct place place_in_register(uint8_t source)
{
    return (struct place){PLACE_REGISTERS, .pieces = {{0, sizeof(uint64_t), source}}, .piece_count = 1};
}

static inline struct place place_in_memory(uint8_t source, int64_t offset)
{
    return (struct place){PLACE_MEMORY, .source = source, .offset = offset};
}
