#include "merge/addresses.h"

#include <string.h>

#include "base/text.h"

struct addresses *addresses_create(struct arena *arena, struct frames *frames, const char *metric,
                                   const struct counts *counts)
{
    struct addresses *addresses = ARENA_NEW(arena, struct addresses, 1);
    *addresses = (struct addresses){.frames = frames,
                                    .builds = arena_array(arena, sizeof(struct build)),
                                    .arena = arena,
                                    .metric = metric,
                                    .counts = counts,
                                    .build_keys = intern_table_create(arena),
                                    .target_keys = intern_table_create(arena),
                                    .target_places = arena_array(arena, sizeof(uint32_t)),
                                    .module_builds = arena_array(arena, sizeof(uint32_t))};
    return addresses;
}

static uint32_t add_build(struct addresses *addresses, const struct module *module)
{
    SCOPED_ARENA(scratch);
    struct arena *arena = addresses->arena;
    uint32_t number = intern_text(
        addresses->build_keys,
        arena_printf(&scratch, "%s %d %s", text_hex(&scratch, module->build_id, module->build_id_size),
                     module->by_file_offset, module->build_id_size ? "" : module->path));
    if (number == addresses->builds->len) {
        struct build build = {module_copy(arena, module), intern_table_create(arena),
                              arena_array(arena, sizeof(struct address_sums))};
        g_array_append_val(addresses->builds, build);
    }
    return number;
}

/* The frame has a module. */
static uint32_t build_of(struct addresses *addresses, const struct stacks *stacks, const struct frame *frame)
{
    if (addresses->stacks_id != stacks->id || addresses->module_builds->len != stacks->module_count)
        g_array_set_size(g_array_set_size(addresses->module_builds, 0), stacks->module_count);
    addresses->stacks_id = stacks->id;
    uint32_t *build = &g_array_index(addresses->module_builds, uint32_t, frame->module - 1);
    if (*build == 0)
        *build = add_build(addresses, &stacks->modules[frame->module - 1]) + 1;
    return *build - 1;
}

static struct address_sums *sums_at(struct addresses *addresses, uint32_t number, uint64_t address)
{
    struct build *build = &g_array_index(addresses->builds, struct build, number);
    uint32_t row = intern(build->numbers, &address, sizeof address);
    if (row == build->sums->len)
        g_array_append_vals(build->sums, &(struct address_sums){.address = address}, 1);
    return &g_array_index(build->sums, struct address_sums, row);
}

static uint32_t function_of(struct frames *frames, const struct stacks *stacks, uint32_t frame)
{
    return frames_step(frames, frames_expand(frames, stacks, frame)).function;
}

static void add_own(struct addresses *addresses, const struct stacks *stacks, const struct metric *metric)
{
    for (size_t i = 0; metric && i < metric->count; i++) {
        const struct frame *frame = &stacks->frames[stacks->paths[metric->path[i]].frame];
        if (frame->module && frame->pc_offset && metric->value[i] > 0)
            sums_at(addresses, build_of(addresses, stacks, frame), frame->pc_offset)->own +=
                metric->value[i] / amount_power_of_ten(metric->decimals);
    }
}

static void add_entries(struct addresses *addresses, const struct stacks *stacks, const struct metric *calls)
{
    for (size_t i = 0; calls && i < calls->count; i++) {
        uint32_t number = stacks->paths[calls->path[i]].frame;
        const struct frame *frame = &stacks->frames[number];
        if (!frame->module || frame->kind != FRAME_COUNTED)
            continue;
        struct address_sums *sums = sums_at(addresses, build_of(addresses, stacks, frame), frame->offset);
        if (sums->entries == 0)
            sums->count = counts_of(addresses->counts, function_of(addresses->frames, stacks, number));
        sums->entries += calls->value[i];
    }
}

static void add_targets(struct addresses *addresses, const struct stacks *stacks,
                        const struct value_summary *summary)
{
    const struct frame *frame = summary->location ? &stacks->frames[summary->location - 1] : NULL;
    if (summary->kind != VALUE_TARGET || !frame || !frame->module)
        return;
    uint32_t build = build_of(addresses, stacks, frame);
    struct address_sums *sums = sums_at(addresses, build, frame->pc_offset);
    sums->calls += summary->total;
    if (!sums->targets)
        sums->targets = arena_array(addresses->arena, sizeof(struct call_target));
    for (size_t i = 0; i < summary->listed; i++) {
        uint32_t function = function_of(addresses->frames, stacks, summary->number[i]);
        const uint64_t key[] = {frame->pc_offset, (uint64_t)build << 32 | function};
        uint32_t known = intern(addresses->target_keys, key, sizeof key);
        if (known == addresses->target_places->len) {
            g_array_append_val(addresses->target_places, sums->targets->len);
            g_array_append_vals(sums->targets, &(struct call_target){.function = function}, 1);
        }
        g_array_index(sums->targets, struct call_target,
                      g_array_index(addresses->target_places, uint32_t, known))
            .count += summary->count[i] - summary->error[i];
    }
}

void addresses_add_profile(void *context, const struct profile *profile)
{
    struct addresses *addresses = context;
    for (const struct series *series = profile->series; series < profile->series + profile->series_count;
         series++) {
        add_own(addresses, profile->stacks, series_find_metric(series, addresses->metric));
        add_entries(addresses, profile->stacks, series_find_metric(series, "calls"));
        for (size_t i = 0; i < series->value_count; i++)
            add_targets(addresses, profile->stacks, &series->values[i]);
    }
}

static bool is_third_party(const char *name)
{
    return *name == '[' || g_str_has_suffix(name, ".so") || strstr(name, ".so.");
}

bool addresses_find_build(const struct addresses *addresses, const char *name, const struct build **out,
                          GError **error)
{
    SCOPED_ARENA(arena);
    GArray *found = arena_array(&arena, sizeof(const char *));
    struct intern_table *names = intern_table_create(&arena);
    for (size_t i = 0; i < addresses->builds->len; i++) {
        const struct build *build = &g_array_index(addresses->builds, struct build, i);
        const char *own = text_printable(&arena, module_file_name(&build->module));
        intern_text(names, own);
        if (name ? strcmp(own, name) != 0 : is_third_party(own))
            continue;
        const char *id = text_hex(&arena, build->module.build_id, build->module.build_id_size);
        g_array_append_vals(found,
                            &(const char *){arena_printf(&arena, "%.12s (%s)", *id ? id : "no id", own)}, 1);
        *out = build;
    }
    g_array_sort(found, text_compare);
    if (found->len > 1)
        return FAIL(error, FAILURE_CONFLICT,
                    "the selection mixes builds, and a compiler's profile is for one: %s. Choose one with "
                    "a match of build=\"ID\" or a shorter range; of several programs, name a module",
                    text_list(&arena, found));
    return found->len == 1 ||
           FAIL(error, FAILURE_NOT_FOUND, "the selection has no instruction addresses from %s%s%s",
                name ? name : "a program", intern_count(names) ? "; module= can be one of: " : "",
                intern_count(names) ? text_list(&arena, intern_sorted_texts(names, &arena)) : "");
}
