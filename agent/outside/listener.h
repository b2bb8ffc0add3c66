/* The collector's end of record/greeting.h. No peer can make it wait. */
#pragma once

#include <sys/socket.h>

#include "record/greeting.h"

/* A greeting that had the secret. Its handler may take any descriptor by setting it to -1, and is then to
 * close it with outside/closer.h. */
struct arrival {
    struct greeting greeting; /* of a known kind, with a file for each image */
    struct ucred peer;        /* whose id is still its own, or no process's */
    int image_files[GREETING_MOST_IMAGES];
    int memory, root; /* or -1 */
};

struct connection {
    int stream; /* or -1 */
    uint64_t accepted_ns;
    uint64_t begun_ns; /* as its greeting says, or 0 */
};

struct listener {
    int events; /* an epoll descriptor, which is ready when there is work */
    const char *secret;
    void (*on_arrival)(void *context, struct arrival *arrival);
    void *context;
    bool may_have_overflowed; /* its backlog; a process that finds that full reports for itself */

    /* The rest is its own. Connections that have had no message yet; the oldest makes way for a new one. */
    struct connection silent[256];
};

/* Listens on the sockets of schema/launch.h. Returns false, with errno, on failure. */
MUST_USE bool listener_open(struct listener *listener);

/* Handles the message that is waiting on a socket of the caller's. The listener need not be open. */
void listener_receive(struct listener *listener, int stream);

/* Handles what has come. closer_flush is to follow. */
void listener_work(struct listener *listener);
