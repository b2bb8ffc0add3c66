#include "plan/planner.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plan/fragments.h"
#include "plan/inlined.h"
#include "plan/names.h"
#include "plan/near.h"
#include "plan/sites.h"
#include "plan/value_list.h"

struct work {
    const struct elf_source *files;
    const struct planner_request *request;
    struct object object;
    struct hooks hooks;
    struct sites sites;
    struct reply reply;
    bool has_go;
};

/* The matches at one offset. */
struct group {
    const struct match *first, *end;
};

static const char *text_at(const struct planner_request *request, uint32_t distance)
{
    return distance ? (const char *)request + distance : NULL;
}

/* The server shows code with no symbol as "app+0x1720", of which the pattern is what follows "app". */
static struct query read_query(const struct work *work, const struct planner_query *sent)
{
    struct query query = {.number = sent->number,
                          .offset = sent->offset,
                          .written = text_at(work->request, sent->written),
                          .value = text_at(work->request, sent->value)};
    const char *pattern = text_at(work->request, sent->pattern);
    if (pattern && *pattern == '+')
        query.offset = object_offset_of(&work->object, strtoull(pattern + 1, NULL, 16));
    else if (pattern)
        pattern_init(&query.pattern, pattern);
    return query;
}

/* Their runtimes move stacks and copy code, and stop if they meet an address that they do not know. Neither
 * writes .eh_frame. */
static bool is_managed(struct work *work, const struct symbol *symbol)
{
    return (work->has_go || strncmp(symbol->name, "Builtins_", strlen("Builtins_")) == 0) &&
           frames_depth_at(&work->object, symbol->offset) == DEPTH_UNDESCRIBED;
}

static void find_sites(struct work *work, const struct match *match, uint32_t kept_registers)
{
    const struct symbol *symbol =
        match->symbol && match->symbol->offset == match->offset ? match->symbol : NULL;
    if (symbol && (symbol->is_indirect || is_managed(work, symbol)))
        return sites_refuse(&work->sites, symbol->is_indirect ? REFUSAL_INDIRECT : REFUSAL_MANAGED);
    struct sites_query query = {(uint32_t)match->offset, symbol ? symbol->size_bytes : 0, kept_registers,
                                &work->hooks};
    sites_find(&work->object, query, &work->sites);
}

/* Returns NULL if nobody has asked for it by a name. */
static const char *name_of(const struct work *work, struct group group, char name[NAME_MOST_BYTES])
{
    const struct symbol *symbol = group.first->symbol;
    if (symbol) {
        name_demangle(symbol->name, NAME_PLAIN, name);
        return name;
    }
    snprintf(name, NAME_MOST_BYTES, "%s+0x%" PRIx64, work->request->module_name,
             work->object.image.first_address + group.first->offset);
    for (const struct match *match = group.first; match < group.end; match++)
        if (match->query->written)
            return name;
    return NULL;
}

static void write_plan(struct work *work, uint32_t function, const struct value_list *list)
{
    const struct sites *sites = &work->sites;
    size_t points_bytes = sites->points.count * sizeof *sites->points.items;
    size_t pads_bytes = sites->pads.count * sizeof *sites->pads.items;
    size_t values_bytes = list->count * sizeof *list->values;
    size_t enumerators_bytes = list->enumerators.count * sizeof *list->enumerators.items;
    struct plan plan = {
        .size_bytes = (uint32_t)roundup(
            sizeof plan + values_bytes + enumerators_bytes + points_bytes + pads_bytes, sizeof(uint64_t)),
        .function = function,
        .enumerator_count = (uint32_t)list->enumerators.count,
        .point_count = (uint16_t)sites->points.count,
        .pad_count = (uint16_t)sites->pads.count,
        .site_count = (uint8_t)sites->count,
        .value_count = (uint8_t)list->count,
        .refusal = (uint8_t)sites->refusal,
    };
    memcpy(plan.parts, sites->parts, sizeof plan.parts);
    reply_add(&work->reply, &plan, sizeof plan);
    reply_add(&work->reply, list->values, values_bytes);
    reply_add(&work->reply, list->enumerators.items, enumerators_bytes);
    reply_add(&work->reply, sites->points.items, points_bytes);
    reply_add(&work->reply, sites->pads.items, pads_bytes);
    reply_end_function(&work->reply);
}

static void write_function(struct work *work, struct group group)
{
    uint64_t queries = 0;
    bool is_wanted = false, is_fragment = fragments_include(&work->object, (uint32_t)group.first->offset);
    struct value_list values = {0};
    for (const struct match *match = group.first; match < group.end; match++) {
        is_wanted |= match->is_wanted;
        queries |= query_bit(match->query);
        if (!is_fragment)
            value_list_add(&values, &work->object, match, &work->reply);
    }
    if (is_fragment)
        sites_refuse(&work->sites, REFUSAL_PART);
    else
        find_sites(work, group.first, values.entry_registers);
    if (work->sites.refusal == REFUSAL_PART && !is_wanted)
        return;
    if (work->sites.refusal && work->sites.count)
        value_list_note_no_results(&values, group.first, &work->reply);
    char name[NAME_MOST_BYTES];
    reply_begin_function(&work->reply, name_of(work, group, name), queries);
    write_plan(work, (uint32_t)group.first->offset, &values);
    scratch_free(values.enumerators.items);
}

static void write_functions(struct work *work, const struct matches *matches)
{
    if (!matches->all.count)
        return;
    work->hooks = hooks_find(&work->object);
    work->has_go = sections_named(&work->object.sections, ".go.buildinfo");
    const struct match *end = matches->all.items + matches->all.count;
    for (struct group group = {.end = matches->all.items}; (group.first = group.end) < end;) {
        while (group.end < end && group.end->offset == group.first->offset)
            group.end++;
        write_function(work, group);
    }
}

static void do_work(void *context)
{
    struct work *work = context;
    const struct planner_request *request = work->request;
    if (!object_init(&work->object, work->files, &request->image))
        return reply_failure(&work->reply, "its file is not the one that was loaded");
    size_t count = request->query_count;
    struct query *queries = scratch_resize(NULL, count * sizeof *queries);
    struct matches matches = {0};
    for (size_t i = 0; i < count; i++) {
        queries[i] = read_query(work, (const struct planner_query *)(request + 1) + i);
        if (queries[i].pattern.text || !queries[i].written ||
            object_is_code(&work->object, queries[i].offset))
            matches_add(&matches, &work->object, &queries[i]);
    }
    matches_sort(&matches);
    inlined_report(&work->object, &matches, queries, count, request->wants_near_names, &work->reply);
    write_functions(work, &matches);
    if (request->wants_near_names)
        near_suggest(&matches.symbols, queries, count, &work->reply);
}

static bool answer(const struct elf_source files[PLANNER_FILES], const struct planner_request *request,
                   struct planner_bytes *reply)
{
    struct work work = {.files = files, .request = request};
    bool is_done = scratch_run(do_work, &work);
    object_deinit(&work.object);
    if (is_done)
        *reply = work.reply.bytes;
    else
        free(work.reply.bytes.start);
    return is_done;
}

__attribute__((visibility("default"))) const struct planner ember_planner = {PLANNER_VERSION, answer};
