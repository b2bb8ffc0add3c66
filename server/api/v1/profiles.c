/* POST /profiles. */
#include <string.h>

#include "api/v1/endpoints.h"
#include "base/intern.h"
#include "base/json.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "import/import.h"
#include "ingest/ingest.h"
#include "probe_protocol.h"
#include "probes/board.h"
#include "probes/receipt.h"
#include "sent.h"

#define MAX_RATE_DIGITS 12
#define MAX_BINARIES 64

/* What the reply needs of an import, which is freed as soon as the store has encoded it. */
struct receipt {
    struct request *request;
    const char *id, *service, *metric;
    GArray *metrics, *warnings;
    bool has_options;     /* That change how a file is read, but not its id. */
    const GArray *probes; /* The reply, if an agent has asked for them; or NULL. */
};

static bool read_rate(const struct request *request, amount *rate, GError **error)
{
    const char *text = request_text(request, "rate");
    bool rounded;
    return !text ||
           (amount_parse(text, strlen(text), rate, &rounded) && *rate > 0 &&
            *rate <= amount_power_of_ten(MAX_RATE_DIGITS + AMOUNT_MAX_DECIMALS)) ||
           FAIL(error, FAILURE_PARAMETER, "rate: \"%s\" is not a number of samples a second, such as 99",
                text);
}

static bool read_hints(struct request *request, struct hints *out, GError **error)
{
    int aggregation = -1;
    *out = (struct hints){.metric = request_text(request, "metric"), .unit = request_text(request, "unit")};
    if (!request_choice(request, "aggregation", "sum average latest", &aggregation, error))
        return false;
    if (aggregation >= 0) {
        enum aggregation *chosen = ARENA_NEW(&request->arena, enum aggregation, 1);
        *chosen = (enum aggregation)aggregation;
        out->aggregation = chosen;
    }
    return read_rate(request, &out->rate, error);
}

/* NAME:BUILD_ID,NAME:BUILD_ID */
static bool read_binaries(struct request *request, struct overrides *out, GError **error)
{
    const char *text = request_text(request, "binary");
    GArray *binaries = arena_array(&request->arena, sizeof(struct module));
    for (char *rest = text ? arena_text(&request->arena, text) : NULL; rest;) {
        char *name = strsep(&rest, ","), *colon = strrchr(name, ':');
        uint8_t *build_id = arena_alloc(&request->arena, MAX_NAME_BYTES);
        size_t size = colon ? text_unhex(colon + 1, build_id, MAX_NAME_BYTES) : 0;
        if (size == 0)
            return FAIL(error, FAILURE_PARAMETER, "binary: \"%s\" is not a file name, a colon and a build id",
                        name);
        *colon = '\0';
        g_array_append_vals(binaries, &(struct module){name, build_id, .build_id_size = size}, 1);
    }
    out->binary_count = binaries->len;
    out->binaries = (const struct module *)binaries->data;
    return binaries->len <= MAX_BINARIES ||
           FAIL(error, FAILURE_PARAMETER, "binary: there are more than the limit of %d", MAX_BINARIES);
}

static bool read_correction(struct request *request, int64_t *out, GError **error)
{
    const char *text = request_header(request, SENT_HEADER);
    gint64 sent_ms = request->arrived_ms;
    if (text && !g_ascii_string_to_signed(text, 10, 0, INT64_MAX / NS_PER_MS, &sent_ms, NULL))
        return FAIL(error, FAILURE_PARAMETER, SENT_HEADER ": \"%s\" is not a time in Unix milliseconds",
                    text);
    *out = clock_correction_ms(sent_ms - request->arrived_ms);
    return true;
}

static bool read_shift(const struct request *request, int64_t *out, GError **error)
{
    const char *text = request_text(request, "shift");
    if (!text)
        return true;
    if (request_text(request, "from") || request_text(request, "until"))
        return FAIL(error, FAILURE_PARAMETER, "shift: give it, or from and until, but not both");
    if (!duration_parse(text + (strchr("+- ", *text) != NULL), out, error))
        return FAIL_IN(error, "shift: ");
    *out = *text == '-' ? -*out : *out;
    return true;
}

static bool is_relative(const struct request *request, const char *name)
{
    return request_text(request, name) && g_str_has_prefix(request_text(request, name), "now");
}

static bool read_overrides(struct request *request, struct overrides *out, GError **error)
{
    const char *labels = request_text(request, "labels");
    *out =
        (struct overrides){.service = request_text(request, "service"),
                           .has_relative_time = is_relative(request, "from") || is_relative(request, "until"),
                           .retry_key = request_header(request, "Idempotency-Key")};
    if (labels && !labels_parse(&request->arena, labels, &out->labels, error)) {
        (*error)->code = FAILURE_PARAMETER;
        return FAIL_IN(error, "labels: ");
    }
    return request_range(request, &out->from_ms, &out->until_ms, error) &&
           read_correction(request, &out->correction_ms, error) &&
           read_shift(request, &out->correction_ms, error) && read_hints(request, &out->hints, error) &&
           read_binaries(request, out, error);
}

static const char *dashboard_url(const struct receipt *receipt, struct span span)
{
    GString *url = g_string_append(arena_string(&receipt->request->arena), receipt->request->base_url);
    g_string_append(url, "/?service=");
    g_string_append_uri_escaped(url, receipt->service, NULL, FALSE);
    /* The service's default metric may be one that this profile lacks. */
    if (receipt->metric)
        g_string_append_uri_escaped(g_string_append(url, "&metric="), receipt->metric, NULL, FALSE);
    amount_append(g_string_append(url, "&from="), span.from_ms, 3);
    amount_append(g_string_append(url, "&until="), span.until_ms, 3);
    return url->str;
}

static void write_receipt(const struct receipt *receipt, struct ingest_result result)
{
    GString *out = receipt->request->reply;
    if (receipt->probes) {
        receipt->request->media_type = "application/x-protobuf";
        receipt_encode(receipt->probes, receipt->request->has_tokens, out);
        return;
    }
    if (receipt->request->as_text) {
        g_string_printf(out, "%s: %s\n", result.is_duplicate ? "already stored" : "stored",
                        dashboard_url(receipt, result.span));
        for (size_t i = 0; i < receipt->warnings->len; i++)
            g_string_append_printf(out, "warning: %s\n", g_array_index(receipt->warnings, const char *, i));
        return;
    }
    json_open_object(out, NULL);
    json_string(out, "id", receipt->id);
    json_string(out, "url", dashboard_url(receipt, result.span));
    json_string(out, "service", receipt->service);
    json_strings(out, "metrics", receipt->metrics);
    json_bool(out, "duplicate", result.is_duplicate);
    json_strings(out, "warnings", receipt->warnings);
    json_close_object(out);
}

static void on_done(void *context, struct ingest_result result)
{
    const struct receipt *receipt = context;
    receipt->request->error = result.error;
    const char *unused = "the file was stored before, and stays as it was read then; to read it with other "
                         "options, send it under another service or label";
    if (result.is_duplicate && receipt->has_options)
        g_array_append_val(receipt->warnings, unused);
    if (!result.error)
        write_receipt(receipt, result);
    receipt->request->finish(receipt->request);
}

static GArray *list_metrics(struct arena *arena, const struct import *import)
{
    struct intern_table *names = intern_table_create(arena);
    for (; import; import = import->next)
        for (size_t i = 0; i < import->profile.series_count; i++)
            for (size_t k = 0; k < import->profile.series[i].metric_count; k++)
                intern_text(names, import->profile.series[i].metrics[k].name);
    return intern_sorted_texts(names, arena);
}

static const GArray *exchange_probes(struct request *request, const struct import *import)
{
    if (!import->process)
        return NULL;
    struct probe_sender sender = {import->profile.service, import->process_labels, import->process,
                                  .hears_reply = request_header(request, PROBES_HEADER)};
    const GArray *probes = probe_board_meet(request->data.probes, &request->arena, &sender);
    return sender.hears_reply ? probes : NULL;
}

static struct receipt *receipt_create(struct request *request, const struct import *import)
{
    struct arena *arena = &request->arena;
    const struct profile *profile = &import->profile;
    struct receipt *receipt = ARENA_NEW(arena, struct receipt, 1);
    receipt->request = request;
    receipt->has_options = request_text(request, "binary") || request_text(request, "rate") ||
                           request_text(request, "unit") || request_text(request, "aggregation");
    receipt->id = text_hex(arena, profile->id, sizeof profile->id);
    receipt->service = arena_text(arena, profile->service);
    if (profile->series->metric_count > 0 && !series_find_metric(profile->series, "cpu"))
        receipt->metric = arena_text(arena, profile->series->metrics->name);
    receipt->probes = exchange_probes(request, import);
    receipt->metrics = list_metrics(arena, import);
    receipt->warnings = arena_array(arena, sizeof(const char *));
    for (size_t i = 0; i < import->warnings->len; i++) {
        const char *warning = arena_text(arena, g_array_index(import->warnings, const char *, i));
        g_array_append_val(receipt->warnings, warning);
    }
    return receipt;
}

static void warn_of_clock(struct arena *arena, struct import *import)
{
    const struct profile *profile = &import->profile;
    const char *host = labels_get(profile->series->labels, "host");
    const char *warning =
        arena_printf(arena, "the clock of %s is %s the server's, so its dates are corrected",
                     *host ? host : "the sender", profile->moved_ms < 0 ? "ahead of" : "behind");
    import_warn(import, warning);
    log_warning_once(profile->service, warning);
}

void api_profiles(struct request *request)
{
    SCOPED_ARENA(arena);
    struct overrides overrides;
    struct import import;
    if (!read_overrides(request, &overrides, &request->error) ||
        !import_profile(&arena, cursor_over(request->body->str, request->body->len), &overrides,
                        request->now_ms, &import, &request->error)) {
        request->finish(request);
        return;
    }
    if (import.profile.moved_ms && !request_text(request, "shift"))
        warn_of_clock(&arena, &import);
    struct ingest *ingest = ingest_begin(&request->arena, request->data.store, request->data.debug_files,
                                         on_done, receipt_create(request, &import));
    ingest_add(ingest, &import);
    ingest_end(ingest);
}
