#include "formats/import.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "base/times.h"
#include "formats/folded.h"
#include "formats/native.h"
#include "profile/validate.h"

/* Files that people may well send, and that would otherwise be reported as bad folded text. */
static const struct {
    const char *magic;
    const char *advice;
} unsupported[] = {
    {"\x1f\x8b",
     "the file is gzip-compressed; send folded text uncompressed (pprof files are not supported)"},
    {"\xff\xfe", "the file is UTF-16 text; save it as UTF-8"},
    {"\xfe\xff", "the file is UTF-16 text; save it as UTF-8"},
    {"PERFILE2", "the file is a perf.data; fold it first, with perf script | stackcollapse-perf.pl"},
    {"\t\211EMBER", "the file is a native upload without its zstd frame"},
};

static bool check_supported(const char *body, size_t size, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(unsupported); i++) {
        size_t magic_size = strlen(unsupported[i].magic);
        if (size >= magic_size && memcmp(body, unsupported[i].magic, magic_size) == 0)
            return FAIL(error, FAILURE_PROFILE, "%s", unsupported[i].advice);
    }
    const char *nul = memchr(body, '\0', size);
    return !nul ||
           FAIL(error, FAILURE_PROFILE,
                "the file is neither a native upload nor folded text: it has a NUL byte at offset %td",
                nul - body);
}

static bool read_any(struct arena *arena, const char *body, size_t size, struct import *out, GError **error)
{
    if (size == 0)
        return FAIL(error, FAILURE_PROFILE,
                    "the body is empty; send a profile, as with curl --data-binary @FILE");
    if (native_recognise(body, size))
        return native_read(arena, body, size, &out->profile, error);
    if (getrandom(out->profile.id, sizeof out->profile.id, 0) < 0)
        return FAIL(error, FAILURE_INTERNAL, "cannot make an id: %s", g_strerror(errno));
    return check_supported(body, size, error) &&
           folded_read(arena, body, size, &out->profile, &out->warning, error);
}

/* One end alone moves the span; both set it. */
static bool override_span(struct profile *profile, int64_t from_ms, int64_t until_ms, GError **error)
{
    if (from_ms != TIME_MIN_MS)
        profile->start_ms = from_ms;
    else if (until_ms != TIME_MAX_MS)
        profile->start_ms = until_ms - profile->duration_ns / NS_PER_MS;

    int64_t end_ms = until_ms != TIME_MAX_MS ? until_ms : profile_end_ms(profile);
    if (profile->start_ms < 0 || end_ms > INT64_MAX / NS_PER_MS)
        return FAIL(error, FAILURE_PROFILE, "the profile's span must lie between the years 1970 and 2262");
    if (from_ms != TIME_MIN_MS && until_ms != TIME_MAX_MS)
        profile->duration_ns = (until_ms - from_ms) * NS_PER_MS;
    return true;
}

bool import_profile(struct arena *arena, const char *body, size_t size, const struct overrides *overrides,
                    int64_t now_ms, struct import *out, GError **error)
{
    *out = (struct import){.profile = {.service = "", .start_ms = now_ms}};
    struct profile *profile = &out->profile;
    if (!read_any(arena, body, size, out, error))
        return false;

    if (overrides->service)
        profile->service = overrides->service;
    if (*profile->service == '\0')
        return FAIL(error, FAILURE_PARAMETER,
                    "the file names no service; give one with service=NAME (--service NAME)");
    for (size_t i = 0; i < profile->series_count; i++)
        profile->series[i].labels = labels_merge(arena, profile->series[i].labels, overrides->labels);
    return profile_validate(profile, error) && name_accept(arena, "service name", &profile->service, error) &&
           override_span(profile, overrides->from_ms, overrides->until_ms, error);
}
