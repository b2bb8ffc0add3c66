/* Prometheus label matchers, and lists of labels, which are written in the same way.
 *
 *     env="prod",host=~"web-.*"     with = != =~ !~, and braces around it or not
 *
 * A value is in "double", 'single' or `raw` quotes, or runs bare to the next comma, since shells eat
 * quotes. A backslash escapes a quote or itself; any other stays, so "\d+" means what it seems to.
 * A key may be in double quotes too. Both parsers take printable text. */
#pragma once

#include "profile/labels.h"

struct matchers;

/* Empty text matches everything. The result lives as long as the arena, for one thread at a time. */
MUST_USE bool matchers_parse(struct arena *arena, const char *text, struct matchers **out, GError **error);

/* Moves the terms about `keys`, which end with a NULL, into new matchers, which last as long as the old. */
struct matchers *matchers_take(struct arena *arena, struct matchers *matchers, const char *const *keys);

/* The same, for a series that speaks for its whole process: terms about `thread`, or about a label that it
 * lacks, which some thread may have, are passed over. */
struct matchers *matchers_for_process(struct arena *arena, const struct matchers *matchers);

bool matchers_are_empty(const struct matchers *matchers);

/* Whether any term is about one of the keys of `labels`. */
bool matchers_mention(const struct matchers *matchers, struct labels labels);

/* A missing label has the empty value, and a pattern must match a whole value. Fails if one is too costly. */
MUST_USE bool matchers_test(const struct matchers *matchers, struct labels labels, bool *matches,
                            GError **error);

/* Reads `key=value,key="value"`. */
MUST_USE bool labels_parse(struct arena *arena, const char *text, struct labels *out, GError **error);
