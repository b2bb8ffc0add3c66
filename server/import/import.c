#include "import/import.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <xxhash.h>

#include "base/gzip.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/times.h"
#include "import/formats.h"
#include "profile/builder.h"
#include "profile/profile.h"

/* An SDK may compress a request that holds a compressed file. */
#define MAX_GZIP_LAYERS 2

enum hint {
    HINT_METRIC = 1,
    HINT_UNIT = 2,
    HINT_RATE = 4,
    HINT_AGGREGATION = 8,
};

/* The first that recognises a file reads it, so those with the surest signs come first. */
static const struct format {
    const char *name;
    recogniser *recognise;
    importer *read;
    unsigned hints; /* Those that it takes. */
} formats[] = {
    {"a native upload", native_recognise, native_read, 0},
    {"an XRay profile", xray_recognise, xray_read, HINT_RATE},
    {"an Android method trace", art_recognise, art_read, 0},
    {"a gperftools CPU profile", gperftools_recognise, gperftools_read, 0},
    {"a pprof file", pprof_recognise, pprof_read, HINT_METRIC | HINT_RATE | HINT_AGGREGATION},
    {"perf script output", perf_recognise, perf_read, HINT_METRIC | HINT_RATE},
    {"folded text", folded_recognise, folded_read, HINT_METRIC | HINT_UNIT | HINT_RATE | HINT_AGGREGATION},
};

static bool find_format(struct cursor file, const struct format **out, GError **error)
{
    if (cursor_size(file) == 0)
        return FAIL(error, FAILURE_PROFILE,
                    "the body is empty; send a profile, as with curl --data-binary @FILE");
    const char *foreign = foreign_describe(file);
    if (foreign)
        return FAIL(error, FAILURE_PROFILE, "the file is %s", foreign);
    for (*out = formats; *out < formats + G_N_ELEMENTS(formats); ++*out)
        if ((*out)->recognise(file))
            return true;
    return FAIL(error, FAILURE_PROFILE,
                "the file is in no format that this server reads, and is not text: it has a NUL byte at "
                "offset %td",
                (const uint8_t *)memchr(file.at, '\0', cursor_size(file)) - file.at);
}

static bool check_hints(const struct format *format, const struct hints *hints, GError **error)
{
    const char *unused = hints->metric && !(format->hints & HINT_METRIC)             ? "metric"
                         : hints->unit && !(format->hints & HINT_UNIT)               ? "unit"
                         : hints->rate && !(format->hints & HINT_RATE)               ? "rate"
                         : hints->aggregation && !(format->hints & HINT_AGGREGATION) ? "aggregation"
                                                                                     : NULL;
    return !unused || FAIL(error, FAILURE_PARAMETER, "the file is %s, which has no use for %s=; leave it out",
                           format->name, unused);
}

bool import_next_part(struct import_parts *parts, struct cursor bytes, GError **error)
{
    if (++parts->count > MAX_PROFILES)
        return FAIL(error, FAILURE_TOO_LARGE, "the file has more profiles than the limit of %d",
                    MAX_PROFILES);
    struct import *last = parts->import,
                  *next = last ? ARENA_NEW(parts->arena, struct import, 1) : parts->first;
    if (last) {
        *next =
            (struct import){.profile = {.service = ""}, .now_ms = last->now_ms, .warnings = last->warnings};
        last->next = next;
    }
    uint64_t seed = last ? XXH3_64bits(last->digest, sizeof last->digest) : 0;
    XXH128_canonicalFromHash((XXH128_canonical_t *)next->digest,
                             XXH3_128bits_withSeed(bytes.at, cursor_size(bytes), seed));
    parts->import = next;
    parts->builder = last ? builder_create_next(parts->builder) : builder_create(parts->arena);
    return true;
}

bool import_read(struct arena *arena, struct cursor body, const struct hints *hints, int64_t now_ms,
                 struct import *out, GError **error)
{
    SCOPED_ARENA(expanded);
    *out = (struct import){
        .profile = {.service = ""}, .now_ms = now_ms, .warnings = arena_array(arena, sizeof(const char *))};
    for (int layer = 0; layer < MAX_GZIP_LAYERS && gzip_recognise(body); layer++)
        if (!gzip_expand(&expanded, body, &body, error))
            return false;
    XXH128_canonicalFromHash((XXH128_canonical_t *)out->digest, XXH3_128bits(body.at, cursor_size(body)));
    const struct format *format;
    if (!find_format(body, &format, error) || !check_hints(format, hints, error) ||
        !format->read(arena, body, hints, out, error))
        return false;
    for (struct import *each = out; each; each = each->next)
        if (!each->has_time)
            each->profile.start_ms = MAX(now_ms - each->profile.duration_ns / NS_PER_MS, 0);
    return true;
}

/* One end alone moves the span; both set it. */
static bool override_span(struct profile *profile, int64_t from_ms, int64_t until_ms, GError **error)
{
    if (from_ms != TIME_MIN_MS)
        profile->start_ms = from_ms;
    else if (until_ms != TIME_MAX_MS)
        profile->start_ms = until_ms - profile->duration_ns / NS_PER_MS;

    int64_t end_ms = until_ms != TIME_MAX_MS ? until_ms : profile_end_ms(profile);
    if (profile->start_ms < 0 || profile->start_ms > end_ms || end_ms > INT64_MAX / NS_PER_MS)
        return FAIL(error, FAILURE_PROFILE, "the profile's span must lie between the years 1970 and 2262");
    if (from_ms != TIME_MIN_MS && until_ms != TIME_MAX_MS)
        profile->duration_ns = (until_ms - from_ms) * NS_PER_MS;
    return true;
}

/* It would sit beyond every query of the present, and outlast all that is older. A span that the sender has
 * moved to start now may end when it likes. */
static bool check_not_future(const struct import *import, const struct overrides *overrides, GError **error)
{
    SCOPED_ARENA(arena);
    const struct profile *profile = &import->profile;
    bool has_own_end = overrides->from_ms == TIME_MIN_MS || overrides->until_ms != TIME_MAX_MS;
    int64_t time_ms = has_own_end ? profile_end_ms(profile) : profile->start_ms;
    return time_ms <= import->now_ms + MAX_FUTURE_MS ||
           FAIL(error, FAILURE_TOO_NEW,
                "the profile of %s is from the future: it %s at %s, and the server's clock says %s; check "
                "both clocks, and move it back by their difference, as with shift=-1d (--shift -1d)",
                profile->service, has_own_end ? "ends" : "starts", time_format(&arena, time_ms),
                time_format(&arena, import->now_ms));
}

static bool identify_module(struct module *module, const struct module *binary)
{
    if (module->build_id_size == 0 && strcmp(module_file_name(module), binary->path) == 0) {
        module->build_id = binary->build_id;
        module->build_id_size = binary->build_id_size;
    }
    return module->build_id_size == binary->build_id_size &&
           memcmp(module->build_id, binary->build_id, binary->build_id_size) == 0;
}

static void identify_modules(struct arena *arena, const struct overrides *overrides, struct import *import)
{
    const struct stacks *stacks = import->profile.stacks;
    struct module *modules = (struct module *)stacks->modules; /* The reader's own array. */
    for (size_t i = 0; i < overrides->binary_count; i++) {
        bool used = false;
        for (size_t k = 0; k < stacks->module_count; k++)
            used |= identify_module(&modules[k], &overrides->binaries[i]);
        if (!used)
            import_warn(import, arena_printf(arena, "the profile has no code from this build of %s",
                                             overrides->binaries[i].path));
    }
}

static bool has_id(const struct profile *profile)
{
    return memcmp(profile->id, (uint8_t[PROFILE_ID_BYTES]){0}, PROFILE_ID_BYTES) != 0;
}

/* A file that says when it was made is one measurement, however often it is sent. Without a time, the same
 * bytes may well be another, unless the sender says that it is trying again. */
static bool make_id(struct import *import, const struct overrides *overrides, GError **error)
{
    struct profile *profile = &import->profile;
    if (has_id(profile))
        return true;
    bool goes_by_key = overrides->retry_key && (!import->has_time || overrides->has_relative_time);
    if (!import->has_time && !goes_by_key)
        return getrandom(profile->id, PROFILE_ID_BYTES, 0) >= 0 ||
               FAIL(error, FAILURE_INTERNAL, "cannot make an id: %s", g_strerror(errno));

    SCOPED_ARENA(arena);
    GString *circumstances = arena_string(&arena);
    labels_serialize(overrides->labels, circumstances);
    for (size_t i = 0; i < profile->series->metric_count; i++)
        g_string_append(circumstances, profile->series->metrics[i].name);
    if (goes_by_key)
        g_string_append(circumstances, overrides->retry_key);
    profile->has_loose_start |= goes_by_key;
    uint64_t seed = XXH3_64bits_withSeed(circumstances->str, circumstances->len,
                                         goes_by_key ? 0 : profile->start_ms - profile->moved_ms);
    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits_withSeed(import->digest, sizeof import->digest, seed));
    memcpy(profile->id, digest.digest, PROFILE_ID_BYTES);
    return true;
}

static void warn_of_running_totals(struct arena *arena, struct import *import)
{
    const struct series *first = import->profile.series;
    GArray *names = arena_array(arena, sizeof(const char *));
    for (size_t i = 0; i < first->metric_count; i++)
        if (first->metrics[i].aggregation == AGGREGATION_LATEST)
            g_array_append_val(names, first->metrics[i].name);
    if (names->len > 0)
        import_warn(import,
                    arena_printf(arena,
                                 "%s: counted since the process started, so queries take the latest "
                                 "upload with these labels, not the sum. Give each process labels of its "
                                 "own. If the file is a difference, send it with aggregation=sum.",
                                 text_list(arena, names)));
}

static bool finish_one(struct arena *arena, const struct overrides *overrides, struct import *import,
                       GError **error)
{
    struct profile *profile = &import->profile;
    if (overrides->service)
        profile->service = overrides->service;
    if (*profile->service == '\0')
        return FAIL(error, FAILURE_PARAMETER,
                    "the file names no service; give one with service=NAME (--service NAME)");
    for (size_t i = 0; i < profile->series_count; i++)
        profile->series[i].labels = labels_merge(arena, profile->series[i].labels, overrides->labels);
    identify_modules(arena, overrides, import);
    if (!override_span(profile, overrides->from_ms, overrides->until_ms, error) ||
        !profile_validate(profile, error))
        return false;
    warn_of_running_totals(arena, import);
    return name_accept(arena, "service name", &profile->service, error) &&
           check_not_future(import, overrides, error) && make_id(import, overrides, error);
}

bool import_finish(struct arena *arena, const struct overrides *overrides, struct import *import,
                   GError **error)
{
    if (import->next && (overrides->from_ms != TIME_MIN_MS || overrides->until_ms != TIME_MAX_MS))
        return FAIL(error, FAILURE_PARAMETER,
                    "the file holds several profiles, which from and until would give one span; use shift");
    size_t number = 1;
    for (struct import *each = import; each; each = each->next, number++)
        if (!finish_one(arena, overrides, each, error))
            return import->next && FAIL_IN(error, "profile %zu: ", number);
    return true;
}

bool import_profile(struct arena *arena, struct cursor body, const struct overrides *overrides,
                    int64_t now_ms, struct import *out, GError **error)
{
    if (!import_read(arena, body, &overrides->hints, now_ms, out, error))
        return false;
    bool is_dated_anew = overrides->from_ms != TIME_MIN_MS || overrides->until_ms != TIME_MAX_MS;
    for (struct import *each = out; each; each = each->next) {
        struct profile *profile = &each->profile;
        profile->health[HEALTH_FILES] = !has_id(profile);
        profile->has_loose_start = has_id(profile) && is_dated_anew;
        profile->moved_ms = each->has_time && !is_dated_anew ? overrides->correction_ms : 0;
        profile->start_ms += profile->moved_ms;
    }
    return import_finish(arena, overrides, out, error);
}
