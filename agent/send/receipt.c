#include "send/receipt.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "probe_protocol.h"

static bool is_plain_text(const char *text, size_t most_bytes)
{
    size_t length = 0;
    while ((unsigned char)text[length] >= ' ')
        length++;
    return !text[length] && length > 0 && length <= most_bytes;
}

static bool probe_is_valid(const Ember__Probe *probe)
{
    for (size_t i = 0; i < probe->n_values; i++)
        if (!is_plain_text(probe->values[i], PROBE_MAX_VALUE_BYTES))
            return false;
    return probe->id && probe->n_values <= PROBE_MAX_VALUES &&
           is_plain_text(probe->function, PROBE_MAX_FUNCTION_BYTES);
}

static bool is_valid(const Ember__Receipt *message)
{
    for (size_t i = 0; i < message->n_probes; i++)
        if (!probe_is_valid(message->probes[i]))
            return false;
    return message->magic == RECEIPT_MAGIC && message->n_probes <= PROBE_MAX_PER_SERVICE;
}

/* Two bytes of a message can unpack to a whole struct, so what it may take has a limit of its own. */
static void *allocate_within(void *room_bytes, size_t size_bytes)
{
    size_t *room = room_bytes;
    if (size_bytes > *room)
        return NULL;
    *room -= size_bytes;
    return malloc(size_bytes);
}

static void deallocate(void *room_bytes, void *block)
{
    (void)room_bytes;
    free(block);
}

struct receipt *receipt_read(const void *bytes, size_t size_bytes, uint64_t audience, bool sent_token)
{
    ProtobufCAllocator allocator = {allocate_within, deallocate, &(size_t){2 * RECEIPT_MAX_BYTES}};
    Ember__Receipt *message = size_bytes ? ember__receipt__unpack(&allocator, size_bytes, bytes) : NULL;
    struct receipt *receipt = message && is_valid(message) ? malloc(sizeof *receipt) : NULL;
    if (!receipt) {
        ember__receipt__free_unpacked(message, NULL);
        return NULL;
    }
    *receipt = (struct receipt){.holders = 1,
                                .audience = audience,
                                .received_ns = clock_now_ns(),
                                .is_authorised = sent_token && message->has_tokens,
                                .message = message};
    return receipt;
}

struct receipt *receipt_hold(struct receipt *receipt)
{
    if (receipt)
        receipt->holders++;
    return receipt;
}

void receipt_release(struct receipt *receipt)
{
    if (!receipt || --receipt->holders)
        return;
    ember__receipt__free_unpacked(receipt->message, NULL);
    free(receipt);
}

uint64_t receipt_expiry_ns(const struct receipt *receipt, const Ember__Probe *probe)
{
    return receipt->received_ns + MIN(probe->remaining_ms, PROBE_MAX_HOURS * 3600000ULL) * MILLISECOND_NS;
}
