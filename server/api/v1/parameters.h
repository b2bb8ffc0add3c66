/* Turns the parameters that endpoints share into queries. */
#pragma once

#include "api/v1/reply.h"

/* With the range and the matchers of from, until and match, and no source yet. */
MUST_USE bool request_open_query(const struct request *request, struct arena *arena, struct query *out,
                                 GError **error);

/* The same with the source that service and metric name, as the query of a reply that is yet to be written.
 */
MUST_USE bool request_open_reply(struct request *request, struct arena *arena, struct reply *out,
                                 GError **error);

/* From `by`: a sorted array of const char *. `otherwise` stands in for an absent one, and may be NULL. */
MUST_USE bool request_group_keys(const struct request *request, struct arena *arena, const char *otherwise,
                                 const GArray **out, GError **error);
