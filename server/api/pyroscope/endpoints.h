/* The endpoints of Pyroscope's protocol. See docs/reference/pyroscope-api.md. */
#pragma once

#include "http/route.h"

write_handler pyroscope_ingest, pyroscope_push; /* upload.c */
read_handler pyroscope_query;                   /* querier.c */
