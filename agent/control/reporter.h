/* The thread that runs the collector inside a host that has none outside.
 *
 * Other threads never do its work. They change what is wanted and wait, with a deadline, for it to catch up,
 * so that nothing which goes wrong here can hang the host. There is one reporter at a time. */
#pragma once

#include "send/upload_queue.h"

/* Takes ownership of the config that the reporter, running or not, is to use from now on. */
void reporter_configure(struct config *config);

/* Before the thread starts. Does not allocate. `on_tls_ready` is called
 * once libcurl has been set up for an https URL. */
void reporter_prepare(void (*on_tls_ready)(void));

/* While it is not running: throws away what has been recorded since it last was. */
void reporter_discard(void);

/* In a child of fork, before any preparation: drops what the parent was to report. */
void reporter_after_fork(void);

/* The thread's body. It finishes after reporter_ask_to_stop, or when the host's last thread has.
 * Returns false if it has parked instead. */
bool reporter_run(pid_t supervisor_tid);

/* What the host is about to do, after which libcurl cannot safely be loaded. Each includes the last. */
enum upcoming_event {
    UPCOMING_EXIT = 1,     /* OpenSSL may be shut down */
    UPCOMING_FORK = 3,     /* a child may inherit the loader's lock, held */
    UPCOMING_NEW_ROOT = 7, /* nor can files be opened */
};

/* Returns whether it was done by the deadline. If not, it still will be. */
bool reporter_prepare_for(enum upcoming_event upcoming, uint64_t deadline_ns);

/* A flush that also counts as delivered if it is in the spool after `sending_ns`, which is above 0. */
uint32_t reporter_ask_to_flush_for_exec(uint64_t sending_ns);

/* Has the thread end with its work unfinished, for another to run later with no new preparation. */
void reporter_ask_to_park(void);
bool reporter_take_park_request(void); /* returns whether there was one */

/* Once the last interval is encoded, what is left has `sending_ns`, above 0, to go out. Signal-safe. */
void reporter_ask_to_stop(enum ending ending, uint64_t sending_ns);

/* When it last finished harvesting and encoding for a flush or a stop. */
uint64_t reporter_encoded_ns(void);

bool reporter_is_stopping(void);
bool reporter_delivered_all(void); /* once it has finished */
