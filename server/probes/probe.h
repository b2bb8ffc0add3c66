/* What a probe may ask for. docs/reference/limits.md states the same figures. */
#pragma once

#include "store/probes.h"

#define PROBE_DEFAULT_MS (15 * MINUTE_MS)
#define MAX_PROBES 100
/* With their functions, these must leave a process room for its own pins. */
#define MAX_PROBE_VALUES_PER_SERVICE 32
#define MAX_PROBE_MATCH_BYTES 1024

/* Checks all that a user has given, and tidies the values. A message starts with the name of its field. */
MUST_USE bool probe_accept(struct arena *arena, struct probe *probe, int64_t now_ms, GError **error);

/* Whether they differ at most in their ids and times. */
bool probes_ask_the_same(const struct probe *probe, const struct probe *other);

/* An array of const char *. */
GArray *probe_list_values(struct arena *arena, const struct probe *probe);

/* An id as users see it. */
const char *probe_id_format(struct arena *arena, int64_t id);
MUST_USE bool probe_id_parse(const char *text, int64_t *id, GError **error);

/* Such as "not_allowed". */
const char *probe_state_name(Ember__ProbeState state);
