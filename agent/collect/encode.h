/* Turns a batch into the bytes of an upload: see schema/upload.proto. */
#pragma once

#include "collect/modules.h"

/* Once made it never changes, so however often it is sent the server counts it once. */
struct upload {
    struct upload *next;
    uint64_t id[2];
    uint64_t start_unix_ns, duration_ns;
    int64_t boot_date_ms; /* when it was dated: see schema/sent.h */
    size_t size_bytes;
    uint8_t body[];
};

/* The batch must be finished and named. Returns something to free(), or NULL if there is no memory. */
struct upload *encode_batch(const struct batch *batch, const struct modules *modules,
                            const struct config *config);
