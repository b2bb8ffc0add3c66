/* POST /ingest and /push.v1.PusherService/Push. */

#include "api/pyroscope/endpoints.h"
#include "base/log.h"
#include "http/body.h"
#include "import/pyroscope/ingest_request.h"
#include "import/pyroscope/push_request.h"
#include "ingest/ingest.h"

static struct cursor content_of(const GString *part)
{
    return part ? cursor_over(part->str, part->len) : cursor_over("", 0);
}

static bool read_form(struct request *request, struct arena *arena, struct ingest_request *ingest,
                      GError **error)
{
    enum {
        PROFILE,
        CONFIG,
        PREVIOUS,
        JFR,
        PARTS
    };
    struct form_part parts[PARTS] = {
        {.name = "profile"}, {.name = "sample_type_config"}, {.name = "prev_profile"}, {.name = "jfr"}};
    if (!body_split_form(request, arena, ingest->file, parts, PARTS, error))
        return false;
    if (parts[JFR].content)
        ingest->format = "jfr";
    ingest->file = content_of(parts[PROFILE].content);
    ingest->type_config = content_of(parts[CONFIG].content);
    if (parts[PREVIOUS].content)
        return FAIL(error, FAILURE_PROFILE,
                    "this server does not subtract a prev_profile; use version 1.0 or later of the Go SDK");
    return parts[PROFILE].content || parts[JFR].content ||
           FAIL(error, FAILURE_PROFILE, "the form has no part called \"profile\"");
}

static bool read_ingest(struct request *request, struct arena *arena, struct import *out, GError **error)
{
    struct ingest_request ingest = {.name = request_text(request, "name"),
                                    .from = request_text(request, "from"),
                                    .until = request_text(request, "until"),
                                    .format = request_text(request, "format"),
                                    .sample_rate = request_text(request, "sampleRate"),
                                    .units = request_text(request, "units"),
                                    .aggregation = request_text(request, "aggregationType")};
    /* From an SDK, that is an idle process. */
    if (request->body->len == 0 && !request_text(request, "spyName"))
        return FAIL(error, FAILURE_PROFILE,
                    "the body is empty; send a profile, as with curl --data-binary @FILE");
    return body_decode(request, arena, &ingest.file, error) &&
           (!body_is_form(request) || read_form(request, arena, &ingest, error)) &&
           ingest_request_read(arena, &ingest, request->now_ms, out, error);
}

static void on_done(void *context, struct ingest_result result)
{
    struct request *request = context;
    request->error = result.error;
    request->finish(request);
}

static struct ingest *begin(struct request *request)
{
    return ingest_begin(&request->arena, request->data.store, request->data.debug_files, on_done, request);
}

/* The protocol has no room for warnings, so they are logged. */
static void add(struct ingest *ingest, const struct import *import)
{
    for (size_t i = 0; i < import->warnings->len; i++)
        log_warning_once(import->profile.service, g_array_index(import->warnings, const char *, i));
    ingest_add(ingest, import);
}

void pyroscope_ingest(struct request *request)
{
    SCOPED_ARENA(arena);
    struct ingest *ingest = begin(request);
    struct import import;
    GError *error = NULL;
    request->media_type = MEDIA_TEXT;
    if (!read_ingest(request, &arena, &import, &error))
        ingest_refuse(ingest, error);
    else if (import.profile.series_count > 0)
        add(ingest, &import);
    ingest_end(ingest);
}

void pyroscope_push(struct request *request)
{
    SCOPED_ARENA(arena);
    bool from_alloy = request_header(request, "X-Alloy-Id") || request_header(request, "X-Agent-Id");
    struct cursor message;
    struct push *push;
    if (!body_decode_call(request, &arena, &message, &request->error) ||
        !push_open(&arena, message, from_alloy, &push, &request->error)) {
        request->finish(request);
        return;
    }
    struct ingest *ingest = begin(request);
    for (size_t i = 0; i < push_count(push); i++) {
        SCOPED_ARENA(profile_arena);
        struct import import;
        GError *error = NULL;
        if (push_read(push, i, &profile_arena, request->now_ms, &import, &error))
            add(ingest, &import);
        else
            ingest_refuse(ingest, error);
    }
    ingest_end(ingest);
}
