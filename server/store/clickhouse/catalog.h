/* The services and metrics that there are, and what has been dropped. Servers share no counter, so ids are
 * hashes. */
#pragma once

#include "store/clickhouse/connection.h"
#include "store/record.h"

struct listed_metric {
    struct metric_info info; /* The one with no name stands for the service's uploads. */
    int64_t until_ms, arrived_us;
};

struct listed_service {
    int64_t key, generation;
    int64_t id, until_ms;
    const char *name; /* NULL unless this generation has had an upload. */
    GArray *metrics;  /* struct listed_metric, in the order in which they arrived. */
};

struct catalog {
    struct arena *arena;
    int64_t horizon_ms;   /* All that starts before it has been dropped. */
    GHashTable *services; /* By key. */
    GArray *moved_ms;     /* int64_t: the starts that were given to the uploads whose ids were asked for. */
};

/* The catalog rows that this server has inserted, and need not insert again. Being able to read a row is not
 * enough, since its insert may have reached only some replicas. Starts zeroed. */
struct inserted_rows {
    struct arena arena;
    struct intern_table *rows;
};

void inserted_rows_clear(struct inserted_rows *inserted);

/* A positive hash of the text. */
int64_t catalog_key(const char *text);

/* The id of struct listed_service, computed from a row of the catalog. */
#define SERVICE_ID_SQL "bitAnd(key + 2 * generation, toInt64(9223372036854775807))"

/* Reads the services and moved uploads with these keys, or with NULL all services, into the arena. */
struct catalog *catalog_read(struct connection *conn, struct arena *arena, const char *keys);

/* Never NULL: a service that has had no upload has no name. */
struct listed_service *catalog_find(struct catalog *catalog, int64_t key);

static inline bool catalog_keeps(const struct catalog *catalog, const struct listed_service *service)
{
    return service->until_ms > catalog->horizon_ms;
}

/* Appends struct service: the one called `name`, or with NULL all. */
void catalog_list(const struct catalog *catalog, struct arena *arena, const char *name, GArray *out);

MUST_USE bool catalog_check_record(const struct catalog *catalog, const struct listed_service *service,
                                   const struct record *record, GError **error);

/* Notes that the record has a metric, or with NULL that the service has an upload. Appends a row unless it
 * has been inserted before. Returns the metric's id. */
int64_t catalog_note(struct catalog *catalog, struct listed_service *service, const struct record *record,
                     const struct record_vector *metric, struct inserted_rows *inserted, GString *rows);

/* Appends a row of any other kind than "metric". */
void catalog_put_event(GString *rows, const char *kind, int64_t key, int64_t generation, int64_t until_ms);
