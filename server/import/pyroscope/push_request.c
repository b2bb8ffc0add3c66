#include "import/pyroscope/push_request.h"

#include "base/gzip.h"
#include "base/limits.h"
#include "base/memory.h"
#include "import/decode_limit.h"
#include "import/formats.h"
#include "import/pyroscope/metadata.h"
#include "pyroscope.pb-c.h"

struct entry {
    const Pyro__PushProfile *profile;
    const struct metadata *metadata; /* Of its series; or, if that has bad labels, */
    const GError *error;             /* this. */
};

struct push {
    GArray *entries;
    size_t expanded_bytes;
};

static bool read_labels(struct arena *arena, const Pyro__PushSeries *series, bool from_alloy,
                        struct metadata *metadata, GError **error)
{
    /* Alloy subtracts one scrape of these from the next, unless the program does; and then it says nothing.
     */
    static const char *const subtracted[] = {"memory", "mutex", "block", NULL};
    SCOPED_ARENA(scratch);
    struct label *items = ARENA_NEW(&scratch, struct label, series->n_labels);
    for (size_t i = 0; i < series->n_labels; i++)
        items[i] = (struct label){series->labels[i]->name, series->labels[i]->value};
    *metadata = metadata_empty();
    if (!metadata_set_labels(arena, metadata, items, series->n_labels, error))
        return false;
    if (from_alloy && metadata->counting == COUNTING_UNSAID && g_strv_contains(subtracted, metadata->name))
        metadata->counting = COUNTING_SINCE_LAST_PROFILE;
    return metadata->service || FAIL(error, FAILURE_PROFILE, "its series has no label service_name");
}

static void add_series(struct arena *arena, struct push *push, const Pyro__PushSeries *series,
                       bool from_alloy)
{
    struct metadata *metadata = ARENA_NEW(arena, struct metadata, 1);
    GError *error = NULL;
    if (!read_labels(arena, series, from_alloy, metadata, &error))
        arena_own(arena, error, (GDestroyNotify)g_error_free);
    for (size_t i = 0; i < series->n_profiles; i++)
        g_array_append_vals(push->entries, &(struct entry){series->profiles[i], metadata, error}, 1);
}

bool push_open(struct arena *arena, struct cursor message, bool from_alloy, struct push **out, GError **error)
{
    struct decode_limit limit = {.arena = arena};
    const Pyro__PushRequest *request = decode_limit_unpack(&limit, &pyro__push_request__descriptor, message);
    if (limit.exceeded)
        return FAIL(error, FAILURE_TOO_LARGE, "the request takes more than the limit of %zu MiB to decode",
                    memory_limit(MEMORY_DECODED) / MIB);
    if (!request)
        return FAIL(error, FAILURE_PROFILE, "the body is not a well-formed PushRequest");

    struct push *push = *out = ARENA_NEW(arena, struct push, 1);
    push->entries = arena_array(arena, sizeof(struct entry));
    for (size_t i = 0; i < request->n_series; i++) {
        if (push->entries->len + request->series[i]->n_profiles > MAX_PROFILES)
            return FAIL(error, FAILURE_TOO_LARGE, "the request has more profiles than the limit of %d",
                        MAX_PROFILES);
        if (request->series[i]->n_profiles > 0)
            add_series(arena, push, request->series[i], from_alloy);
    }
    return true;
}

size_t push_count(const struct push *push)
{
    return push->entries->len;
}

static bool expand(struct push *push, struct arena *arena, struct cursor *file, GError **error)
{
    if (push->expanded_bytes <= memory_limit(MEMORY_EXPANDED)) {
        bool expanded = !gzip_recognise(*file) || gzip_expand(arena, *file, file, error);
        push->expanded_bytes += cursor_size(*file);
        if (!expanded || push->expanded_bytes <= memory_limit(MEMORY_EXPANDED))
            return expanded;
    }
    return FAIL(error, FAILURE_TOO_LARGE, "the request's profiles expand to more than the limit of %zu MiB",
                memory_limit(MEMORY_EXPANDED) / MIB);
}

bool push_read(struct push *push, size_t number, struct arena *arena, int64_t now_ms, struct import *out,
               GError **error)
{
    struct entry entry = g_array_index(push->entries, struct entry, number);
    if (!error_check(entry.error, error))
        return false;
    struct metadata metadata = *entry.metadata;
    metadata_identify(&metadata, entry.profile->id);
    metadata.has_id = *entry.profile->id != '\0';

    SCOPED_ARENA(expanded);
    struct cursor file = cursor_over(entry.profile->pprof.data, entry.profile->pprof.len);
    return (expand(push, &expanded, &file, error) &&
            (pprof_recognise(file) || FAIL(error, FAILURE_PROFILE, "it is not a pprof file")) &&
            import_read(arena, file, &(struct hints){.has_kind = *metadata.name}, now_ms, out, error) &&
            metadata_finish(arena, &metadata, out, error)) ||
           FAIL_IN(error, "service %s: ", metadata.service);
}
