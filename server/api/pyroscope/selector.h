/* Pyroscope's selectors. It has no services or metrics, only labels that stand for them. */
#pragma once

#include "import/pyroscope/types.h"
#include "profile/matchers.h"

#define SERVICE_LABEL "service_name"
#define TYPE_LABEL "__profile_type__"

/* Those that every series of a service's metric has, in place of any of its own with the same keys. */
struct labels source_labels(struct arena *arena, const char *service, struct profile_type type);
bool is_source_label(const char *key);

struct selector {
    const struct matchers *source; /* For the labels above. */
    const struct matchers *series; /* For all others. */
};

/* `text` is raw, and may be empty. */
MUST_USE bool selector_parse(struct arena *arena, const char *text, struct selector *out, GError **error);
