#include "http/response.h"

#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "base/times.h"
#include "sent.h"

#define SEND_BYTES (128 * 1024)

static const struct {
    unsigned status;
    const char *code;
    /* Alloy goes by this to decide on a retry, and would retry "resource_exhausted". */
    const char *connect_code;
} failures[FAILURE_COUNT] = {
    [FAILURE_PARAMETER] = {400, "invalid_parameter", "invalid_argument"},
    [FAILURE_PROFILE] = {400, "invalid_profile", "invalid_argument"},
    [FAILURE_AMBIGUOUS] = {400, "ambiguous", "invalid_argument"},
    [FAILURE_UNAUTHORIZED] = {401, "unauthorized", "unauthenticated"},
    [FAILURE_FORBIDDEN] = {403, "forbidden", "permission_denied"},
    [FAILURE_NOT_FOUND] = {404, "not_found", "unimplemented"},
    [FAILURE_METHOD] = {405, "method_not_allowed", "unimplemented"},
    [FAILURE_CONFLICT] = {409, "conflict", "failed_precondition"},
    [FAILURE_TOO_LARGE] = {413, "too_large", "invalid_argument"},
    [FAILURE_TOO_OLD] = {400, "too_old", "invalid_argument"},
    [FAILURE_TOO_NEW] = {400, "too_new", "invalid_argument"},
    [FAILURE_UNSUPPORTED] = {415, "unsupported", "unimplemented"},
    [FAILURE_TOO_COSTLY] = {422, "too_costly", "invalid_argument"},
    [FAILURE_CANCELLED] = {499, "cancelled", "canceled"},
    [FAILURE_INTERNAL] = {500, "internal", "internal"},
    [FAILURE_DAMAGED] = {500, "damaged", "internal"},
    [FAILURE_UNAVAILABLE] = {503, "unavailable", "unavailable"},
    [FAILURE_DEBUG_FILE] = {400, "invalid_debug_file", "invalid_argument"},
    [FAILURE_STORAGE_FULL] = {507, "storage_full", "unavailable"},
};

static const char dashboard_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

static const struct parameter fixed_headers[] = {
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-cache"},
};

const char *response_code(enum failure failure)
{
    return failures[failure].code;
}

static const char *header_of(struct request *request, const char *name)
{
    const char *value = request_header(request, name);
    return value ? value : "";
}

/* `go tool pprof` shows an error's message only if it is plain text and has the header X-Go-Pprof. */
static bool is_from_pprof(struct request *request)
{
    return g_str_has_suffix(request->path, "/export") &&
           g_str_has_prefix(header_of(request, "User-Agent"), "Go-http-client/") &&
           !*header_of(request, "Accept") && g_strcmp0(request_text(request, "format"), "pprof") == 0;
}

/* Agents report a refusal in one line, on a host that may be far away, and most Pyroscope SDKs not at all. An
 * empty body loses nothing, and is how `emberline run` asks whether it may upload. */
static bool lost_profile(const struct request *request, const struct route *route)
{
    if (route && route->pyroscope)
        return route->write != NULL;
    int code = request->error->code;
    return (code == FAILURE_PROFILE || code == FAILURE_CONFLICT || code == FAILURE_TOO_OLD ||
            code == FAILURE_TOO_NEW) &&
           request->body && request->body->len > 0;
}

/* A full disk fails every upload of a fleet in the same words. Only the HTTP thread gets here. */
static bool is_news(const GError *error)
{
    static guint last_digest;
    static int64_t quiet_until_us;
    guint digest = g_str_hash(error->message);
    int64_t now_us = g_get_monotonic_time();
    if (digest == last_digest && now_us < quiet_until_us)
        return false;
    last_digest = digest;
    quiet_until_us = now_us + G_TIME_SPAN_MINUTE;
    return true;
}

/* Returns the status. */
static unsigned write_error(struct request *request, const struct route *route)
{
    const GError *error = request->error;
    unsigned status = failures[error->code].status;
    bool is_shut_out = error->code == FAILURE_FORBIDDEN && route && route->write;
    if (status >= 500 || is_shut_out ? is_news(error) : lost_profile(request, route))
        log_line("%u for %s: %s", status, request->path, error->message);

    output_discard(request->output);
    GString *out = request->reply;
    if (strcmp(header_of(request, "Accept"), "text/plain") == 0 || is_from_pprof(request)) {
        request->media_type = MEDIA_TEXT;
        g_string_printf(out, "%s\n", error->message);
        return status;
    }
    request->media_type = MEDIA_JSON;
    json_open_object(out, NULL);
    bool is_connect = route && route->pyroscope;
    if (!is_connect)
        json_open_object(out, "error");
    json_string(out, "code", is_connect ? failures[error->code].connect_code : failures[error->code].code);
    json_string(out, "message", error->message);
    if (!is_connect)
        json_close_object(out);
    json_close_object(out);
    return status;
}

static ssize_t read_output(void *output, uint64_t position, char *bytes, size_t most)
{
    (void)position;
    return (ssize_t)output_read(output, bytes, most);
}

static struct MHD_Response *create_response(const struct request *request, const char *fixed)
{
    if (request->output->pieces.length > 0)
        return MHD_create_response_from_callback(output_length(request->output), SEND_BYTES, read_output,
                                                 request->output, NULL);
    return MHD_create_response_from_buffer(fixed ? strlen(fixed) : request->reply->len,
                                           fixed ? (void *)fixed : request->reply->str,
                                           MHD_RESPMEM_PERSISTENT);
}

enum MHD_Result response_send(struct MHD_Connection *connection, struct request *request,
                              const struct route *route)
{
    unsigned status = request->error ? write_error(request, route) : MHD_HTTP_OK;
    const char *fixed = request->error ? NULL : route->text;
    if (!fixed && strcmp(request->media_type, MEDIA_JSON) == 0)
        g_string_append_c(request->reply, '\n');

    struct MHD_Response *response = create_response(request, fixed);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", fixed ? route->media_type : request->media_type);
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_headers); i++)
        MHD_add_response_header(response, fixed_headers[i].name, fixed_headers[i].value);
    MHD_add_response_header(response, "Content-Security-Policy",
                            request->policy ? request->policy : dashboard_policy);
    /* The dashboard goes by the server's clock, and a proxy may replace Date with its own. */
    MHD_add_response_header(response, SENT_HEADER, arena_printf(&request->arena, "%" PRId64, time_now_ms()));
    if (request->error && is_from_pprof(request))
        MHD_add_response_header(response, "X-Go-Pprof", "1");
    if (request->disposition && !request->error)
        MHD_add_response_header(response, "Content-Disposition", request->disposition);
    /* Basic works too. But to offer it would have browsers ask for a password, and then send that for any
     * page. */
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer realm=\"Emberline\"");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, "Allow", route_methods(&request->arena, route));
    if (request->is_last)
        MHD_add_response_header(response, "Connection", "close");
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(response, "Retry-After", "1");

    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}
