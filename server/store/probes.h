/* The store's probes (schema/probe_protocol.h), and what processes have made of them. All their text is
 * printable. */
#pragma once

#include "store/store.h"
#include "upload.pb-c.h"

#define PROBE_STATES (EMBER__PROBE_STATE__PROBE_STATE_NOT_ALLOWED + 1)
/* Of one probe. Further processes take it, but are not listed. */
#define MAX_PROBE_OUTCOMES 10000

struct probe {
    int64_t id;
    int64_t changed_ms; /* Rises with each change. */
    int64_t until_ms;   /* 0 once it has been ended. */
    const char *service, *match, *function;
    const char *values; /* With ";" between them. */
};

struct probe_outcome {
    int64_t probe_id;
    int64_t process; /* A hash of its labels, id and program. */
    int64_t revision, reported_ms;
    Ember__ProbeState state;
    bool has_ended;
    int64_t pid;
    const char *host, *program, *detail;
};

/* Whether other servers may change it. */
bool store_is_shared(const struct store *store);

/* Returns once the probe is durable, in place of any other with its id. Any thread. */
MUST_USE bool store_put_probe(struct store *store, const struct probe *probe, GError **error);

/* The same for an array of struct probe_outcome. A process's highest revision is the one that stays. */
MUST_USE bool store_put_probe_outcomes(struct store *store, const GArray *outcomes, GError **error);

/* An array of the struct probe that last beyond `now_ms`, sorted by service, function and id. */
MUST_USE bool snapshot_list_probes(struct snapshot *snapshot, struct arena *arena, int64_t now_ms,
                                   GArray **out, GError **error);

/* An array of struct probe_outcome, one for each process, in no order. */
MUST_USE bool snapshot_list_probe_outcomes(struct snapshot *snapshot, struct arena *arena, int64_t probe_id,
                                           GArray **out, GError **error);
