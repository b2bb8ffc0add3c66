/* The way into the store, for every route. A request has any number of profiles, each of which is stored or
 * refused by itself, and gets one answer once all of them are settled. */
#pragma once

#include "import/importer.h"
#include "store/debug_files.h"

struct ingest;

struct ingest_result {
    GError *error;     /* NULL if all are stored; otherwise the receiver's to free. */
    bool is_duplicate; /* All had been stored before. */
    struct span span;  /* Of those that are stored, as they are stored. */
};

/* Called once, from ingest_end or on the store's thread. */
typedef void ingest_done(void *context, struct ingest_result result);

/* It lives in the arena, which must last until `done` is called. The calls below are for one thread. */
struct ingest *ingest_begin(struct arena *arena, struct store *store, struct debug_files *debug_files,
                            ingest_done *done, void *context);

/* Queues each of a finished import's profiles. The import need not outlast the call. */
void ingest_add(struct ingest *ingest, const struct import *import);

/* Counts a profile that could not be read, and takes over the error. */
void ingest_refuse(struct ingest *ingest, GError *error);

/* No more will be added. After this the ingest and its arena may be gone. */
void ingest_end(struct ingest *ingest);
