/* Turns a batch into the bytes of an upload: see schema/upload.proto. */
#pragma once

#include "collect/batch.h"
#include "observe/label_texts.h"

/* Once made it never changes, so however often it is sent the server counts it once. */
struct upload {
    struct upload *next;
    uint64_t number; /* in its queue */
    uint64_t id[2];
    uint64_t audience; /* see report/probes.h; 0 if the reply is of no use here */
    uint64_t start_unix_ns, duration_ns;
    int64_t boot_date_ms; /* when it was dated: see schema/sent.h */
    size_t size_bytes;
    uint8_t body[];
};

/* Whose a batch is. */
struct origin {
    const struct settings *settings;
    const struct label_texts *labels;
    uint32_t program;        /* its module, or 0 */
    Ember__Process *process; /* may be NULL */
};

/* The batch must be finished and named. Returns something to free(), or NULL if there is no memory. Leaves
 * `number_in_upload` set in just those modules that it has mentioned. */
struct upload *encode_batch(const struct batch *batch, const struct origin *origin);
