/* The endpoints of schema/openapi.yaml. api/routes.c gives each its path and parameters. */
#pragma once

#include "http/route.h"

read_handler api_services, api_labels; /* catalog.c */
read_handler api_top, api_function;    /* top.c */
read_handler api_flamegraph, api_timeline, api_latency, api_values, api_overhead, api_symbols, api_export;
read_handler api_compare_values; /* values.c */
read_handler api_compare, api_compare_flamegraph, api_deploys, api_outliers, api_probes;

#define EXPORT_FORMATS "folded pprof speedscope svg llvm-sample"

/* Each answers once its work is durable, or has been refused. */
write_handler api_profiles, api_symbols_add;
write_handler api_services_delete;               /* catalog.c */
write_handler api_probes_add, api_probes_delete; /* probes.c */
