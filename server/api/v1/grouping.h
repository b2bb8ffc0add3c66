/* The parameter `by`, and the labels of its groups in a reply. */
#pragma once

#include "http/request.h"

/* A sorted array of const char *. `otherwise` stands in for an absent parameter, and may be NULL. */
MUST_USE bool request_group_keys(const struct request *request, struct arena *arena, const char *otherwise,
                                 const GArray **out, GError **error);

/* "labels", into an open object. */
void json_group(GString *out, const GArray *keys, const char *const *values);
