#include "observe/plan_check.h"

#include <stdlib.h>
#include <string.h>

static bool is_text(const char *text, size_t size_bytes)
{
    size_t length = 0;
    while (length < size_bytes && (uint8_t)text[length] >= ' ' && text[length] != '\x7f')
        length++;
    return length < size_bytes && !text[length];
}

static bool is_in_code(const struct image *image, uint32_t offset)
{
    return offset >= image->code_start && offset < image->size_bytes;
}

static bool is_sound_link(const struct plan_link *link, const struct plan_point *point,
                          const struct image *image)
{
    bool is_cut_by_hook = link->at < point->exit_hook_at && link->end > point->exit_hook_at;
    return !link->end || (link->at + sizeof(int32_t) <= link->end && link->end <= point->code_bytes &&
                          !is_cut_by_hook && link->target <= image->size_bytes);
}

static bool is_sound_point(const struct plan_point *point, const struct image *image)
{
    for (size_t i = 0; i < PLAN_LINKS; i++)
        if (!is_sound_link(&point->links[i], point, image))
            return false;
    return is_in_code(image, point->offset) && point->room_bytes && point->copied_bytes &&
           MAX(point->room_bytes, point->copied_bytes) <= image->size_bytes - point->offset &&
           point->copied_bytes <= MIN(point->code_bytes, PLAN_ORIGINAL_BYTES) &&
           point->code_bytes <= PLAN_CODE_BYTES && (!point->is_call || (point->links->end && !point->site)) &&
           (!point->ending_at ||
            (is_in_code(image, point->ending) && point->ending_at <= point->exit_hook_at)) &&
           (point->exit_hook_at == PLAN_NO_HOOK ? !point->site : point->exit_hook_at < point->code_bytes);
}

static bool has_sound_sites(const struct plan *plan, const struct image *image)
{
    unsigned sites = 0, in_site = 0;
    for (const struct plan_point *point = plan_points(plan); point < plan_points(plan) + plan->point_count;
         point++) {
        if (point->site == sites)
            sites++, in_site = 0;
        if (point->site + 1U != sites || ++in_site > PLAN_MOST_POINTS || !is_sound_point(point, image))
            return false;
    }
    for (size_t i = 0; i < plan->pad_count; i++)
        if (!is_in_code(image, plan_pads(plan)[i].offset) ||
            image->size_bytes - plan_pads(plan)[i].offset < PLAN_JUMP_BYTES)
            return false;
    return sites == plan->site_count && (sites ? is_in_code(image, plan->function) : plan->refusal);
}

static bool is_sound_value(const struct plan_value *value)
{
    return is_text(value->name, sizeof value->name) && value->read_count <= PLAN_MOST_READS &&
           value->size_bytes <= sizeof(uint64_t) && value->first_bit + value->bit_count <= 64 &&
           value->format < VALUE_FORMATS && value->enumerator_count <= UINT32_MAX;
}

static bool has_sound_values(const struct plan *plan)
{
    uint64_t enumerators = 0;
    for (const struct plan_value *value = plan_values(plan); value < plan_values(plan) + plan->value_count;
         value++) {
        if (!is_sound_value(value))
            return false;
        enumerators += value->enumerator_count;
    }
    for (size_t i = 0; i < plan->enumerator_count; i++)
        if (!is_text(plan_enumerators(plan)[i].name, sizeof plan_enumerators(plan)->name))
            return false;
    return enumerators == plan->enumerator_count && plan->value_count <= PLAN_MOST_VALUES;
}

static bool is_sound_plan(const struct plan *plan, size_t most_bytes, const struct image *image)
{
    if (most_bytes < sizeof *plan)
        return false;
    size_t bytes = sizeof *plan + plan->value_count * sizeof(struct plan_value) +
                   plan->enumerator_count * sizeof(struct plan_enumerator) +
                   plan->point_count * sizeof(struct plan_point) + plan->pad_count * sizeof(struct plan_pad);
    return plan->size_bytes == roundup(bytes, sizeof(uint64_t)) && plan->size_bytes <= most_bytes &&
           plan->refusal < REFUSALS && has_sound_values(plan) && has_sound_sites(plan, image);
}

struct reading {
    const char *at, *end;
    const struct image *image;
    size_t query_count;
    uint32_t last_function;
};

static bool read_function(struct reading *reading, const struct planner_record *record, const char *name,
                          struct plans *out)
{
    const struct plan *plan = (const struct plan *)reading->at;
    if (!is_sound_plan(plan, (size_t)(reading->end - reading->at), reading->image) ||
        (reading->query_count < 64 && record->queries >> reading->query_count) ||
        (reading->last_function && plan->function <= reading->last_function))
        return false;
    reading->at += plan->size_bytes;
    reading->last_function = plan->function;
    if (out->functions)
        out->functions[out->function_count] = (struct planned_function){plan, name, record->queries};
    out->function_count++;
    return true;
}

static bool read_record(struct reading *reading, struct plans *out)
{
    const struct planner_record *record = (const struct planner_record *)reading->at;
    size_t left_bytes = (size_t)(reading->end - reading->at);
    if (left_bytes < sizeof *record || record->text_bytes > left_bytes - sizeof *record ||
        record->text_bytes % sizeof(uint64_t))
        return false;
    const char *text = record->text_bytes ? (const char *)(record + 1) : NULL;
    reading->at += sizeof *record + record->text_bytes;
    if (text ? !is_text(text, record->text_bytes) : record->kind != RECORD_FUNCTION)
        return false;
    if (record->kind == RECORD_FUNCTION)
        return read_function(reading, record, text, out);
    if (record->kind == RECORD_FAILURE)
        return (out->failure = text);
    if (record->kind != RECORD_NOTE || record->note.query >= reading->query_count ||
        record->note.kind >= NOTE_KINDS)
        return false;
    if (out->notes)
        out->notes[out->note_count] =
            (struct plan_note){record->note.query, record->note.kind, record->note.distance, text};
    out->note_count++;
    return true;
}

static bool read_records(struct planner_bytes reply, const struct image *image, size_t query_count,
                         struct plans *out)
{
    struct reading reading = {reply.start, (const char *)reply.start + reply.size_bytes, image, query_count,
                              0};
    while (reading.at < reading.end)
        if (!read_record(&reading, out))
            return false;
    return true;
}

/* The first pass counts, and the lists then go after the reply, in the same memory. */
void plan_check_reply(struct planner_bytes reply, const struct image *image, size_t query_count,
                      struct plans *out)
{
    struct plans counts = {0};
    *out = (struct plans){.memory = reply.start};
    if (!reply.size_bytes)
        return;
    if (!read_records(reply, image, query_count, &counts)) {
        out->failure = "the planner's answer makes no sense";
        return;
    }
    reply.start = realloc(reply.start, reply.size_bytes + counts.function_count * sizeof *out->functions +
                                           counts.note_count * sizeof *out->notes);
    if (!reply.start) {
        out->failure = PLANS_NO_MEMORY;
        return;
    }
    out->memory = reply.start;
    out->functions = (struct planned_function *)((char *)reply.start + reply.size_bytes);
    out->notes = (struct plan_note *)(out->functions + counts.function_count);
    read_records(reply, image, query_count, out);
}
