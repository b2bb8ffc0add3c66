/* POST /ingest and /push.v1.PusherService/Push. */
#include <stdatomic.h>
#include <string.h>

#include "api/pyroscope/endpoints.h"
#include "base/log.h"
#include "http/body.h"
#include "import/pyroscope/ingest.h"
#include "import/pyroscope/push.h"

/* How many failures a reply spells out. */
#define MAX_LISTED 5

/* The profiles of one request, each of which is stored or refused by itself. */
struct batch {
    struct request *request;
    size_t count;
    struct item {
        struct append append; /* First, so that the store's callback finds the rest. */
        struct batch *batch;
    } * items;
    atomic_size_t holds; /* The handler's, and one for each append that is not done. */
};

static bool is_worth_retrying(const GError *error)
{
    return error->code == FAILURE_INTERNAL || error->code == FAILURE_DAMAGED ||
           error->code == FAILURE_UNAVAILABLE || error->code == FAILURE_STORAGE_FULL;
}

/* A retry stores only what is missing, so one is asked for if it could help with any. */
static GError *sum_up(const struct batch *batch)
{
    g_autoptr(GString) reasons = g_string_new(NULL);
    const GError *worst = NULL;
    size_t failures = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const GError *error = batch->items[i].append.error;
        if (error && failures++ < MAX_LISTED)
            g_string_append_printf(reasons, ". Profile %zu: %s", i + 1, error->message);
        if (error && (!worst || is_worth_retrying(error)))
            worst = error;
    }
    if (!worst || batch->count == 1)
        return worst ? g_error_copy(worst) : NULL;
    return g_error_new(FAILURE_DOMAIN, worst->code, "%zu of the %zu profiles are stored%s",
                       batch->count - failures, batch->count, reasons->str);
}

static void batch_release(struct batch *batch)
{
    if (--batch->holds > 0)
        return;
    batch->request->error = sum_up(batch);
    for (size_t i = 0; i < batch->count; i++)
        g_clear_error(&batch->items[i].append.error);
    batch->request->finish(batch->request);
}

static void on_stored(struct append *append)
{
    batch_release(((struct item *)append)->batch);
}

static struct batch *batch_create(struct request *request, size_t count)
{
    struct batch *batch = ARENA_NEW(&request->arena, struct batch, 1);
    *batch = (struct batch){request, count, ARENA_NEW(&request->arena, struct item, count), 1};
    for (size_t i = 0; i < count; i++)
        batch->items[i] = (struct item){{.done = on_stored}, batch};
    return batch;
}

/* The protocol has no room for warnings, so they are logged. */
static void batch_store(struct batch *batch, size_t number, const struct import *import)
{
    const struct profile *profile = &import->profile;
    for (size_t i = 0; i < import->warnings->len; i++)
        log_warning_once(profile->service, g_array_index(import->warnings, const char *, i));
    for (size_t i = 0; i < profile->stacks->module_count; i++)
        debug_files_mention(batch->request->data.debug_files, &profile->stacks->modules[i]);
    batch->holds++;
    store_append(batch->request->data.store, profile, &batch->items[number].append);
}

static struct cursor content_of(const GString *part)
{
    return part ? cursor_over(part->str, part->len) : cursor_over("", 0);
}

static bool read_form(struct request *request, struct arena *arena, struct ingest *ingest, GError **error)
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
    struct ingest ingest = {.name = request_text(request, "name"),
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
           ingest_read(arena, &ingest, request->now_ms, out, error);
}

void pyroscope_ingest(struct request *request)
{
    SCOPED_ARENA(arena);
    struct batch *batch = batch_create(request, 1);
    struct import import;
    request->media_type = MEDIA_TEXT;
    if (read_ingest(request, &arena, &import, &batch->items->append.error) && import.profile.series_count > 0)
        batch_store(batch, 0, &import);
    batch_release(batch);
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
    struct batch *batch = batch_create(request, push_count(push));
    for (size_t i = 0; i < batch->count; i++) {
        SCOPED_ARENA(profile_arena);
        struct import import;
        if (push_read(push, i, &profile_arena, request->now_ms, &import, &batch->items[i].append.error))
            batch_store(batch, i, &import);
    }
    batch_release(batch);
}
