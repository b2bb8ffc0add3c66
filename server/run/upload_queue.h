/* Holds the uploads that the launcher has taken, and posts them until the server has them.
 *
 * Its threads may be stuck in a request for minutes, so it is never destroyed: it ends with the process. */
#pragma once

#include "base/error.h"
#include "client/client.h"

struct upload_queue;

/* Called on one of its threads for each upload that the server has stored, before it counts as sent. */
typedef void upload_queue_on_stored(void *context, GBytes *upload);

struct upload_queue_result {
    size_t stored;
    size_t turned_away; /* Offers for which there was no room. Agents repeat them while they live. */
    size_t dropped;     /* Refused for good, and too many to keep. */
    bool moved_dates;   /* Some agent's clock was not ours, so its dates are right only to a second. */
    GPtrArray *unsent;  /* Of GBytes. The server may yet store some; ids make them count once. */
};

/* Asks the server whether it would take an upload from this client, and stores nothing. */
MUST_USE bool upload_queue_probe(struct client *client, GError **error);

/* `on_stored` may be NULL. */
MUST_USE struct upload_queue *upload_queue_create(const char *server, upload_queue_on_stored *on_stored,
                                                  void *context, GError **error);

/* A relay_server_take. */
bool upload_queue_take(void *queue, GBytes *upload, int64_t boot_ms);

/* Says why the server is taking nothing, unless that has been said since it last took something. */
void upload_queue_complain(struct upload_queue *queue, const GError *error);

/* Waits until all is sent, the server has failed a few times running or asked for more time than is
 * left, or the monotonic deadline. Posts and says nothing more after that. */
struct upload_queue_result upload_queue_finish(struct upload_queue *queue, int64_t deadline_us);
