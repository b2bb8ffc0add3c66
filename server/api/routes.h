/* All that the server answers. */
#pragma once

#include "http/route.h"

extern const struct route api_routes[];

/* GET /healthz, and GET /metrics in version 0.0.4 of Prometheus's text format. One thread serves both. */
read_handler api_health, api_metrics; /* status.c */
