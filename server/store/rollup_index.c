#include "store/rollup_index.h"

#include "base/blob.h"

static void put_extent(GString *out, const struct extent *extent)
{
    blob_put_varint(out, extent->from_ms);
    blob_put_varint(out, extent->until_ms - extent->from_ms);
    blob_put_varint(out, extent->uploads);
    blob_put_signed(out, extent->process_ns);
    blob_put_varint(out, extent->usual_ns);
    blob_put_varint(out, extent->lead);
    blob_put_varint(out, HEALTH_COUNT);
    for (size_t i = 0; i < HEALTH_COUNT; i++)
        blob_put_signed(out, extent->health[i]);
}

static struct extent take_extent(struct cursor *blob)
{
    struct extent extent = {.from_ms = (int64_t)cursor_index(blob, INT64_MAX / 2), .overrun_ns = -1};
    extent.until_ms = extent.from_ms + (int64_t)cursor_index(blob, INT64_MAX / 2);
    extent.uploads = cursor_varint(blob);
    extent.process_ns = cursor_signed(blob);
    extent.usual_ns = (int64_t)cursor_index(blob, (size_t)INT64_MAX + 1);
    extent.lead = cursor_varint(blob);
    for (size_t i = 0, count = cursor_index(blob, HEALTH_COUNT + 1); i < count; i++)
        extent.health[i] = cursor_signed(blob);
    return extent;
}

void rollup_index_encode_series(const struct rollup_index *index, GString *out)
{
    blob_put_varint(out, index->stacks_ids->len);
    for (size_t i = 0; i < index->stacks_ids->len; i++)
        blob_put_varint(out, g_array_index(index->stacks_ids, int64_t, i));
    blob_put_varint(out, index->series->len);
    for (size_t i = 0; i < index->series->len; i++) {
        const struct rolled_series *series = &g_array_index(index->series, struct rolled_series, i);
        labels_serialize(series->labels, out);
        g_string_append_c(out, '\0');
        put_extent(out, &series->extent);
    }
    for (size_t i = 0; i < index->series->len; i++)
        blob_put_signed(out, g_array_index(index->series, struct rolled_series, i).extent.overrun_ns);
}

bool rollup_index_decode_series(struct cursor blob, struct arena *arena, struct rollup_index *out)
{
    out->stacks_ids = arena_array(arena, sizeof(int64_t));
    for (size_t count = cursor_count(&blob); count > 0; count--)
        g_array_append_vals(out->stacks_ids, &(int64_t){(int64_t)cursor_index(&blob, INT64_MAX)}, 1);
    out->series = arena_array(arena, sizeof(struct rolled_series));
    for (size_t count = cursor_count(&blob); count > 0; count--) {
        struct rolled_series series = {.labels = labels_deserialize(arena, cursor_text(&blob))};
        series.extent = take_extent(&blob);
        g_array_append_val(out->series, series);
    }
    /* In format 6 the blob ends here. */
    for (size_t i = 0; i < out->series->len && cursor_size(blob) > 0; i++)
        g_array_index(out->series, struct rolled_series, i).extent.overrun_ns = cursor_signed(&blob);
    return !blob.damaged;
}

void rollup_index_encode_groups(const struct rollup_index *index, GString *out)
{
    blob_put_varint(out, index->groups->len);
    for (size_t i = 0; i < index->groups->len; i++) {
        const struct upload_group *group = &g_array_index(index->groups, struct upload_group, i);
        blob_put_varint(out, group->count);
        for (size_t k = 0; k < group->count; k++)
            blob_put_varint(out, group->positions[k]);
        put_extent(out, &group->extent);
    }
    for (size_t i = 0; i < index->groups->len; i++) {
        struct metric_ids metrics = g_array_index(index->groups, struct upload_group, i).metric_ids;
        blob_put_varint(out, metrics.count);
        for (size_t k = 0; k < metrics.count; k++)
            blob_put_varint(out, metrics.ids[k]);
    }
    for (size_t i = 0; i < index->groups->len; i++)
        blob_put_signed(out, g_array_index(index->groups, struct upload_group, i).extent.overrun_ns);
}

static struct metric_ids take_metric_ids(struct cursor *blob, struct arena *arena)
{
    size_t count = cursor_count(blob);
    int64_t *ids = ARENA_NEW(arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        ids[i] = (int64_t)cursor_varint(blob);
    return (struct metric_ids){count, ids};
}

bool rollup_index_decode_groups(struct cursor blob, struct arena *arena, struct rollup_index *out)
{
    out->groups = arena_array(arena, sizeof(struct upload_group));
    for (size_t count = cursor_count(&blob); count > 0; count--) {
        struct upload_group group = {.count = cursor_count(&blob)};
        uint32_t *positions = ARENA_NEW(arena, uint32_t, group.count);
        for (size_t k = 0; k < group.count; k++)
            positions[k] = cursor_index(&blob, out->series->len);
        group.positions = positions;
        group.extent = take_extent(&blob);
        g_array_append_val(out->groups, group);
    }
    /* In format 6 the blob ends here. */
    for (size_t i = 0; i < out->groups->len && cursor_size(blob) > 0; i++)
        g_array_index(out->groups, struct upload_group, i).metric_ids = take_metric_ids(&blob, arena);
    for (size_t i = 0; i < out->groups->len && cursor_size(blob) > 0; i++)
        g_array_index(out->groups, struct upload_group, i).extent.overrun_ns = cursor_signed(&blob);
    return !blob.damaged;
}
