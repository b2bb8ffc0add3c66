/* What the calls of querier.v1.QuerierService share. They read all services at once. */
#pragma once

#include "api/pyroscope/selector.h"
#include "http/request.h"
#include "pyroscope.pb-c.h"

/* A query with a range, and nothing else selected yet. */
struct call {
    struct request *request;
    struct query query;
    GArray *services; /* All of them. */
};

/* An end that is 0 is open. */
MUST_USE bool call_set_range(struct call *call, int64_t start_ms, int64_t end_ms, GError **error);

/* Of the call's reply. */
void call_send(const struct call *call, const ProtobufCMessage *message);

/* Each answers the request of its name in schema/pyroscope.proto. */
typedef bool call_handler(struct call *call, const void *message, GError **error);

call_handler call_types, call_label_names, call_label_values; /* catalog.c */
call_handler call_stacks, call_series;                        /* select.c */
