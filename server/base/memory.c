#include "base/memory.h"

#include <glib.h>

#include "base/limits.h"

static size_t memory_bytes = DEFAULT_MEMORY_BYTES;

static const struct {
    size_t sixteenths, most_bytes;
} shares[] = {
    [MEMORY_BODIES] = {8, G_MAXSIZE},           [MEMORY_QUEUE] = {2, G_MAXSIZE},
    [MEMORY_DICTIONARIES] = {4, G_MAXSIZE},     [MEMORY_DEBUG_BLOCKS] = {1, G_MAXSIZE},
    [MEMORY_BODY] = {4, MAX_BODY_BYTES},        [MEMORY_EXPANDED] = {8, MAX_EXPANDED_BYTES},
    [MEMORY_DECODED] = {16, MAX_DECODED_BYTES},
};

void memory_set(size_t total_bytes)
{
    memory_bytes = total_bytes;
}

size_t memory_limit(enum memory_use use)
{
    return MIN(memory_bytes / 16 * shares[use].sixteenths, shares[use].most_bytes);
}
