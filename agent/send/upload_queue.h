/* Uploads on their way out, oldest first, each retried until it is taken. When it has none of its own, it
 * sends those that other processes have left in the spool. One thread uses it. */
#pragma once

#include "send/spool.h"
#include "send/transport.h"

struct attempt;

/* Starts zeroed. */
struct upload_queue {
    /* For a collector outside to set. */
    bool serves_family; /* it holds more, and posts several of its own at once */
    bool is_quiet;      /* someone else tells the user how delivery is going */
    /* May be NULL. Returns whether it has kept a copy. */
    bool (*keep_refused)(const struct upload *upload, const char *reason);

    struct upload *first, *last; /* those that are being posted included */
    unsigned count;
    size_t size_bytes;
    unsigned failures;                  /* in a row */
    bool needs_attention;               /* the last failure will not go away by itself */
    uint64_t refused;                   /* uploads dropped, and not yet reported in a later one */
    char reason[DELIVERY_REASON_BYTES]; /* of the last failure */
    uint64_t added, stored;             /* the second includes what it has sent from the spool */
    uint64_t spooled;                   /* what upload_queue_finish has left in the spool for its address */
    uint64_t overflowed;                /* dropped, with room neither in memory nor in the spool */

    /* The rest is its own. */
    struct attempt *attempts;
    struct receipt *receipts;            /* oldest first */
    bool is_answering;                   /* the last attempt succeeded */
    bool has_copies;                     /* some of its uploads are in the spool too */
    uint64_t retry_at_ns, not_before_ns; /* by its own choice, and as the server has asked */
    uint64_t active_ns;                  /* when an attempt last began, moved or ended */
    uint64_t look_at_ns, gave_up_ns;
    struct http http;
    struct spool spool;
};

/* Frees what is left in it. */
void upload_queue_deinit(struct upload_queue *queue);

/* Closes its descriptors and keeps its uploads. For before the config changes, or its thread ends. */
void upload_queue_disconnect(struct upload_queue *queue);

/* Takes ownership. */
void upload_queue_add(struct upload_queue *queue, struct upload *upload);

/* Whether any is left of those that it had when `added` had this value. */
bool upload_queue_holds(const struct upload_queue *queue, uint64_t added);

/* How many intervals to merge into the next upload: 1 until the queue is full, then ever more, so
 * that a long outage keeps some shape in time. 0 means that there is no room for an upload at all. */
unsigned upload_queue_intervals_per_upload(const struct upload_queue *queue, const struct config *config);

/* Does what is due, and does not wait for the network. Returns when to call again, which is ever later while
 * a server stalls, and UINT64_MAX when there is nothing to send. Any call may find more in the spool. */
uint64_t upload_queue_work(struct upload_queue *queue, const struct config *config);

/* The oldest reply that has not been taken yet, for the caller to release; or NULL. */
struct receipt *upload_queue_take_receipt(struct upload_queue *queue);

/* Forgets earlier failures, so that the next step is taken at once. */
void upload_queue_retry_now(struct upload_queue *queue);

enum ending {
    ENDING_STOP, /* someone wants to know that the server has everything */
    ENDING_EXIT, /* it is enough that another process is going to send it */
    ENDING_EXEC, /* the same, but the queue may yet be used again */
};

enum leftovers {
    LEFTOVERS_NONE,
    LEFTOVERS_SPOOLED,
    LEFTOVERS_LOST, /* they are still in the queue */
};

/* Sends what it can by the deadline, and leaves the rest in the spool. Says what the user needs to know of
 * that. It hardly waits for a server that another process has just waited for. */
enum leftovers upload_queue_finish(struct upload_queue *queue, const struct config *config,
                                   enum ending ending, uint64_t deadline_ns);

/* Adds to `refused` what the spool has dropped, and returns it. */
uint64_t upload_queue_count_lost(struct upload_queue *queue, const struct config *config);
