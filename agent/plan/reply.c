#include "plan/reply.h"

#include <stdlib.h>

#include "base/text.h"
#include "plan/scratch.h"

#define LONGEST_TEXT_BYTES 512

void reply_add(struct reply *reply, const void *bytes, size_t size_bytes)
{
    size_t needed_bytes = reply->bytes.size_bytes + size_bytes;
    if (needed_bytes > reply->capacity_bytes) {
        reply->capacity_bytes = MIN(2 * needed_bytes, PLANNER_MOST_REPLY_BYTES);
        void *grown =
            needed_bytes <= reply->capacity_bytes ? realloc(reply->bytes.start, reply->capacity_bytes) : NULL;
        if (!grown)
            scratch_abandon();
        reply->bytes.start = grown;
    }
    if (size_bytes)
        memcpy((char *)reply->bytes.start + reply->bytes.size_bytes, bytes, size_bytes);
    reply->bytes.size_bytes = needed_bytes;
}

static void pad(struct reply *reply)
{
    reply_add(reply, &(uint64_t){0}, -reply->bytes.size_bytes % sizeof(uint64_t));
}

static void add_record(struct reply *reply, struct planner_record record, const char *text)
{
    char copy[LONGEST_TEXT_BYTES];
    size_t length = text ? strnlen(text, sizeof copy) : 0;
    if (length == sizeof copy)
        length = text_cut(text, copy, sizeof copy);
    else if (text)
        memcpy(copy, text, length + 1);
    for (size_t i = 0; i < length; i++)
        if ((uint8_t)copy[i] < ' ' || copy[i] == '\x7f')
            copy[i] = '?';
    record.text_bytes = text ? (uint32_t)roundup(length + 1, sizeof(uint64_t)) : 0;
    reply_add(reply, &record, sizeof record);
    reply_add(reply, copy, text ? length + 1 : 0);
    pad(reply);
}

void reply_begin_function(struct reply *reply, const char *name, uint64_t queries)
{
    add_record(reply, (struct planner_record){.kind = RECORD_FUNCTION, .queries = queries}, name);
}

void reply_end_function(struct reply *reply)
{
    pad(reply);
}

void reply_note(struct reply *reply, uint32_t query, enum plan_note_kind kind, unsigned distance,
                const char *text)
{
    add_record(reply, (struct planner_record){.kind = RECORD_NOTE, .note = {query, kind, (uint16_t)distance}},
               text);
}

void reply_failure(struct reply *reply, const char *text)
{
    add_record(reply, (struct planner_record){.kind = RECORD_FAILURE}, text);
}
