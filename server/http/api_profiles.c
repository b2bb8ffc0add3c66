/* POST /profiles. */
#include "formats/import.h"
#include "http/api.h"
#include "http/json.h"

struct ingest {
    struct append append; /* First, so that the store's callback finds the rest. */
    struct request *request;
    struct arena arena; /* The profile's, which need not wait for the client to read its receipt. */
    struct import import;
};

static bool read_overrides(struct request *request, struct overrides *out, GError **error)
{
    const char *labels = request_text(request, "labels");
    *out = (struct overrides){.service = request_text(request, "service")};
    if (labels && !labels_parse(&request->arena, labels, &out->labels, error)) {
        (*error)->code = FAILURE_PARAMETER;
        return FAIL_IN(error, "labels: ");
    }
    return request_range(request, &out->from_ms, &out->until_ms, error);
}

static const char *dashboard_url(struct ingest *ingest)
{
    const struct profile *profile = &ingest->import.profile;
    struct profile stored = {.start_ms = ingest->append.start_ms, .duration_ns = ingest->append.duration_ns};
    GString *url = g_string_append(arena_string(&ingest->arena), "http://");
    g_string_append(g_string_append(url, ingest->request->host), "/?service=");
    g_string_append_uri_escaped(url, profile->service, NULL, FALSE);
    /* The service's default metric may be one that this profile lacks. */
    if (profile->series[0].metric_count == 1)
        g_string_append_uri_escaped(g_string_append(url, "&metric="), profile->series[0].metrics[0].name,
                                    NULL, FALSE);
    amount_append(g_string_append(url, "&from="), stored.start_ms, 3);
    amount_append(g_string_append(url, "&until="), profile_end_ms(&stored), 3);
    return url->str;
}

static void write_receipt(struct ingest *ingest)
{
    const char *warning = ingest->import.warning;
    GString *out = ingest->request->reply;
    if (ingest->request->as_text) {
        g_string_printf(out, "%s: %s\n", ingest->append.duplicate ? "already stored" : "stored",
                        dashboard_url(ingest));
        if (warning)
            g_string_append_printf(out, "warning: %s\n", warning);
        return;
    }
    char id[2 * PROFILE_ID_BYTES + 1] = {0};
    for (size_t i = 0; i < sizeof id - 1; i++)
        id[i] = "0123456789abcdef"[ingest->import.profile.id[i / 2] >> (i % 2 ? 0 : 4) & 15];
    json_open_object(out, NULL);
    json_string(out, "id", id);
    json_string(out, "url", dashboard_url(ingest));
    json_string(out, "service", ingest->import.profile.service);
    json_bool(out, "duplicate", ingest->append.duplicate);
    json_open_array(out, "warnings");
    if (warning)
        json_string(out, NULL, warning);
    json_close_array(out);
    json_close_object(out);
}

static void finish_ingest(struct append *append)
{
    struct ingest *ingest = (struct ingest *)append;
    struct request *request = ingest->request;
    request->error = append->error;
    if (!request->error)
        write_receipt(ingest);
    arena_clear(&ingest->arena);
    request->finish(request);
}

void api_profiles(struct request *request)
{
    struct ingest *ingest = ARENA_NEW(&request->arena, struct ingest, 1);
    struct append *append = &ingest->append;
    struct overrides overrides;
    ingest->request = request;
    if (!read_overrides(request, &overrides, &append->error) ||
        !import_profile(&ingest->arena, request->body->str, request->body->len, &overrides, request->now_ms,
                        &ingest->import, &append->error)) {
        finish_ingest(append);
        return;
    }
    *append = (struct append){
        .profile = &ingest->import.profile, .size_bytes = ingest->arena.size_bytes, .done = finish_ingest};
    store_append(request->store, append);
}
