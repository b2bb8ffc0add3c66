/* The requests of POST /ingest: one profile, described by parameters. */
#pragma once

#include "import/importer.h"

struct ingest_request {
    /* The parameters, each printable or else NULL. */
    const char *name, *from, *until, *format, *sample_rate, *units, *aggregation;
    struct cursor file;        /* Gzipped or not. */
    struct cursor type_config; /* The JSON of a form's sample_type_config; may be empty. */
};

/* A valid profile in the arena; or, if the file is empty, one with no series, which is not to be stored. */
MUST_USE bool ingest_request_read(struct arena *arena, const struct ingest_request *ingest, int64_t now_ms,
                                  struct import *out, GError **error);
