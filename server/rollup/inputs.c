#include "rollup/inputs.h"

#include <string.h>

#include "base/sort.h"
#include "rollup/inputs.h"

struct inputs *inputs_create(struct arena *arena, int64_t until_ms)
{
    struct inputs *inputs = ARENA_NEW(arena, struct inputs, 1);
    *inputs = (struct inputs){.sources = arena_array(arena, sizeof(struct input_source)),
                              .all = arena_array(arena, sizeof(struct input)),
                              .index = {.stacks_ids = arena_array(arena, sizeof(int64_t)),
                                        .series = arena_array(arena, sizeof(struct rolled_series)),
                                        .groups = arena_array(arena, sizeof(struct upload_group))},
                              .arena = arena,
                              .until_ms = until_ms,
                              .buffer = arena_string(arena),
                              .label_sets = intern_table_create(arena),
                              .stacks_ids = intern_table_create(arena),
                              .lists = intern_table_create(arena),
                              .groups = intern_table_create(arena),
                              .members = arena_array(arena, sizeof(uint32_t))};
    return inputs;
}

static uint32_t intern_labels(struct inputs *inputs, struct intern_table *table, struct labels labels)
{
    labels_serialize(labels, g_string_truncate(inputs->buffer, 0));
    return intern(table, inputs->buffer->str, inputs->buffer->len);
}

void inputs_add_profile(void *context, const struct profile *profile)
{
    struct inputs *inputs = context;
    struct series_key key = profile->series->key;
    struct input_source source = {key.origin,           key.stacks_id,    profile->start_ms,
                                  profile->duration_ns, profile->process, profile->within};
    /* Until inputs_assign_series, an input's series is the number of its label set. */
    for (const struct series *series = profile->series; series < profile->series + profile->series_count;
         series++) {
        struct input input = {inputs->sources->len, series->key.position,
                              intern_labels(inputs, inputs->label_sets, series->labels)};
        g_array_append_val(inputs->all, input);
    }
    g_array_append_val(inputs->sources, source);
    intern(inputs->stacks_ids, &key.stacks_id, sizeof key.stacks_id);
    inputs->stacks_count = intern_count(inputs->stacks_ids);
    if (profile->hidden.count > 0 && key.position == 0)
        inputs->index.hidden = labels_merge(inputs->arena, inputs->index.hidden, profile->hidden);
}

bool inputs_assign_series(struct inputs *inputs, bool all_labels, GError **error)
{
    struct arena *arena = inputs->arena;
    size_t count = intern_count(inputs->label_sets);
    struct labels *sets = ARENA_NEW(arena, struct labels, count);
    for (uint32_t i = 0; i < count; i++)
        sets[i] = labels_deserialize(arena, intern_get(inputs->label_sets, i).bytes);
    if (!all_labels && !hidden_labels_choose(arena, sets, count, &inputs->index.hidden, error))
        return false;

    struct labels *hidden = &inputs->index.hidden;
    struct label *unseen = ARENA_NEW(arena, struct label, hidden->count);
    for (size_t i = 0; i < hidden->count; i++)
        unseen[i] = (struct label){hidden->items[i].key, HIDDEN_UNSEEN};
    hidden->items = unseen;

    struct intern_table *series = intern_table_create(arena);
    inputs->positions = ARENA_NEW(arena, uint32_t, count);
    inputs->counted = ARENA_NEW(arena, bool, count);
    for (size_t i = 0; i < count; i++) {
        struct labels shown = labels_without(arena, sets[i], inputs->index.hidden);
        inputs->positions[i] = intern_labels(inputs, series, shown);
        if (inputs->positions[i] == inputs->index.series->len)
            g_array_append_vals(inputs->index.series, &(struct rolled_series){.labels = shown}, 1);
    }
    for (size_t i = 0; i < inputs->all->len; i++) {
        struct input *input = &g_array_index(inputs->all, struct input, i);
        input->series = inputs->positions[input->series];
    }
    return true;
}

/* The context is the struct inputs to sort by dictionary first, and otherwise NULL. */
static int compare_inputs(const void *left, const void *right, void *context)
{
    const struct input *a = left, *b = right;
    int order =
        context ? amount_descending(input_source(context, b)->stacks_id, input_source(context, a)->stacks_id)
                : 0;
    order = order ? order : amount_descending(b->series, a->series);
    return order ? order : amount_descending(b->source, a->source);
}

void inputs_sort(struct inputs *inputs, bool keeps_stacks)
{
    g_array_sort_with_data(inputs->all, compare_inputs, keeps_stacks ? inputs : NULL);
    for (uint32_t i = 0; i < (keeps_stacks ? inputs->stacks_count : 1); i++) {
        int64_t id = keeps_stacks ? INTERN_AS(inputs->stacks_ids, int64_t, i) : 0;
        g_array_append_val(inputs->index.stacks_ids, id);
    }
}

/* Notes as seen the hidden keys that `labels` has, with the value `only` unless that is NULL. */
static void note_keys(struct inputs *inputs, struct labels labels, const char *only)
{
    struct label *hidden = (struct label *)inputs->index.hidden.items; /* From inputs_assign_series. */
    for (size_t i = 0; i < inputs->index.hidden.count; i++) {
        const char *value = labels_get(labels, hidden[i].key);
        if (only ? strcmp(value, only) == 0 : *value != '\0')
            hidden[i].value = HIDDEN_AND_SEEN;
    }
}

/* The positions of the profile's series in the index: in order, and each once. */
static struct upload_group find_members(struct inputs *inputs, const struct profile *profile)
{
    uint32_t *members = (uint32_t *)g_array_set_size(inputs->members, profile->series_count)->data;
    for (size_t i = 0; i < profile->series_count; i++) {
        uint32_t set = intern_labels(inputs, inputs->label_sets, profile->series[i].labels);
        members[i] = inputs->positions[set];
        if (!inputs->counted[set])
            note_keys(inputs, profile->series[i].labels, NULL);
        inputs->counted[set] = true;
    }
    g_array_sort(inputs->members, compare_uint32);
    size_t count = 1;
    for (size_t i = 1; i < profile->series_count; i++)
        if (members[i] != members[count - 1])
            members[count++] = members[i];
    return (struct upload_group){.count = count, .positions = members};
}

void inputs_count_upload(void *context, const struct profile *profile)
{
    struct inputs *inputs = context;
    struct rollup_index *index = &inputs->index;
    struct upload_group group = find_members(inputs, profile);
    note_keys(inputs, profile->hidden, HIDDEN_AND_SEEN);
    struct metric_ids metrics = profile->metric_ids;
    uint32_t key[] = {intern(inputs->lists, group.positions, group.count * sizeof *group.positions),
                      intern(inputs->lists, metrics.count ? (const void *)metrics.ids : "",
                             metrics.count * sizeof *metrics.ids)};
    uint32_t number = intern(inputs->groups, key, sizeof key);
    if (number == index->groups->len) {
        group.positions = (const uint32_t *)intern_get(inputs->lists, key[0]).bytes;
        group.metric_ids =
            (struct metric_ids){metrics.count, (const int64_t *)intern_get(inputs->lists, key[1]).bytes};
        g_array_append_val(index->groups, group);
    }
    struct extent extent = profile_extent(profile);
    extent.overrun_ns = profile_time_after(profile, inputs->until_ms);
    extent_add(&g_array_index(index->groups, struct upload_group, number).extent, &extent);
    for (size_t i = 0; i < group.count; i++)
        extent_add(&g_array_index(index->series, struct rolled_series, group.positions[i]).extent, &extent);
}
