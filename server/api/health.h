/* Whether the database answers, for /healthz and /metrics. Only for the thread that serves those. */
#pragma once

#include "http/request.h"

/* Asks it, unless it has been asked since the request arrived. */
MUST_USE bool health_check_database(const struct request *request, GError **error);
