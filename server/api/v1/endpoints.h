/* The endpoints of schema/openapi.yaml, and those of Pyroscope's protocol. */
#pragma once

#include "http/request.h"

/* Writes the reply, or fails. The arena is cleared as soon as it returns, however slowly the client reads. */
typedef bool read_handler(struct request *request, struct arena *arena, GError **error);

read_handler api_services, api_labels; /* api_catalog.c */
read_handler api_flamegraph;           /* api_tree.c */
read_handler api_top, api_function;    /* api_top.c */
read_handler api_timeline, api_latency, api_values, api_overhead, api_symbols, api_export;
read_handler api_compare, api_compare_flamegraph;
read_handler api_deploys, api_outliers;
read_handler api_health;  /* health.c */
read_handler api_metrics; /* metrics.c */

#define EXPORT_FORMATS "folded pprof speedscope svg llvm-sample"

/* Finishes the request by itself, once the profile is durable or has been refused. */
void api_profiles(struct request *request);

/* Likewise, once the debug file in the request's spool has been indexed and stored. */
void api_symbols_add(struct request *request);

/* Likewise, once the service is gone. */
void api_services_delete(struct request *request);

/* See docs/pyroscope.md. The first two finish the request by themselves. */
void pyroscope_ingest(struct request *request);
void pyroscope_push(struct request *request);
read_handler pyroscope_query;
