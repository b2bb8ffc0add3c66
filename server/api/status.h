/* GET /healthz, and GET /metrics in version 0.0.4 of Prometheus's text format. One thread serves both. */
#pragma once

#include "http/route.h"

read_handler api_health, api_metrics;
