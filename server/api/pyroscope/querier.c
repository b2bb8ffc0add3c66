/* POST /querier.v1.QuerierService/METHOD. */
#include "api/pyroscope/querier.h"

#include <string.h>

#include "api/pyroscope/endpoints.h"
#include "base/query_budget.h"
#include "base/times.h"
#include "http/body.h"
#include "import/decode_limit.h"

/* As for the URL of any other read. */
#define MAX_CALL_BYTES 65536

static const struct method {
    const char *name;
    const ProtobufCMessageDescriptor *request;
    call_handler *answer;
} methods[] = {
    {"ProfileTypes", &pyro__types_request__descriptor, call_types},
    {"LabelNames", &pyro__label_names_request__descriptor, call_label_names},
    {"LabelValues", &pyro__label_values_request__descriptor, call_label_values},
    {"SelectMergeStacktraces", &pyro__stacks_request__descriptor, call_stacks},
    {"SelectSeries", &pyro__series_request__descriptor, call_series},
};

bool call_set_range(struct call *call, int64_t start_ms, int64_t end_ms, GError **error)
{
    if (start_ms < 0 || end_ms < 0 || MAX(start_ms, end_ms) > INT64_MAX / NS_PER_MS)
        return FAIL(error, FAILURE_PARAMETER, "start and end are Unix milliseconds, between 1970 and 2262");
    struct selection *selection = &call->query.selection;
    selection->from_ms = start_ms ? start_ms : TIME_MIN_MS;
    selection->until_ms = end_ms ? end_ms : TIME_MAX_MS;
    return selection->from_ms <= selection->until_ms || FAIL(error, FAILURE_PARAMETER, "start is after end");
}

void call_send(const struct call *call, const ProtobufCMessage *message)
{
    size_t size_bytes = protobuf_c_message_get_packed_size(message);
    if (query_budget_check(size_bytes, NULL))
        protobuf_c_message_pack(message, (uint8_t *)g_string_set_size(call->request->reply, size_bytes)->str);
}

static bool find_method(struct arena *arena, const char *name, const struct method **out, GError **error)
{
    GString *known = arena_string(arena);
    for (*out = methods; *out < methods + G_N_ELEMENTS(methods); ++*out) {
        if (strcmp((*out)->name, name) == 0)
            return true;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", (*out)->name);
    }
    return FAIL(error, FAILURE_NOT_FOUND, "this server does not have the call %s; it has: %s", name,
                known->str);
}

bool pyroscope_query(struct request *request, struct arena *arena, GError **error)
{
    const struct method *method;
    struct cursor body;
    if (!find_method(arena, request->path_argument, &method, error) ||
        !body_decode_call(request, arena, &body, error))
        return false;
    if (cursor_size(body) > MAX_CALL_BYTES)
        return FAIL(error, FAILURE_TOO_LARGE, "the request is longer than the limit of %d bytes",
                    MAX_CALL_BYTES);
    const void *message = decode_limit_unpack(&(struct decode_limit){.arena = arena}, method->request, body);
    if (!message)
        return FAIL(error, FAILURE_PARAMETER, "the body is not a well-formed request for %s", method->name);

    struct call call = {.request = request};
    return query_open(&call.query, request->data, arena, error) &&
           snapshot_list_services(call.query.snapshot, arena, NULL, &call.services, error) &&
           method->answer(&call, message, error);
}
