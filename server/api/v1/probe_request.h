/* Reads the probe that a POST describes, in its parameters or as a JSON object in its body. */
#pragma once

#include "http/request.h"
#include "probes/probe.h"

#define PROBE_FIELDS "service match function values until for"

/* The probe has been accepted, and lasts as long as the request. */
MUST_USE bool request_read_probe(struct request *request, struct probe *out, GError **error);
