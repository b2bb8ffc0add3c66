/* Which labels a rollup leaves out, so that it has few series. They are `host` and `thread`, and then those
 * with the most values: so `pod`, or a `version` that changes every hour, needs no setting. */
#pragma once

#include "profile/labels.h"

/* Adds to `hidden` keys that the sets have, until the sets are few without them. The result is in the arena.
 * Fails with FAILURE_TOO_COSTLY if they have very many keys. */
MUST_USE bool hidden_labels_choose(struct arena *arena, const struct labels *sets, size_t count,
                                   struct labels *hidden, GError **error);
