/* The reply that gives an agent its probes: see Receipt in schema/upload.proto. */
#pragma once

#include "probes/probe.h"

/* `probes` holds struct probe. */
void receipt_encode(const GArray *probes, bool has_tokens, GString *out);
