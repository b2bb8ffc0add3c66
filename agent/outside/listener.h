/* The collector's end of record/greeting.h. No peer can make it wait. */
#pragma once

#include <sys/socket.h>

#include "record/greeting.h"

/* A greeting that had the secret. Its handler may take any descriptor by setting it to -1. */
struct arrival {
    struct greeting greeting; /* of a known kind, with a file for each image */
    struct ucred peer;
    int image_files[GREETING_MOST_IMAGES];
    int memory, root; /* or -1 */
};

struct listener {
    int events; /* an epoll descriptor, which is ready when there is work */
    const char *secret;
    void (*on_arrival)(void *context, struct arrival *arrival);
    void *context;

    /* The rest is its own. Connections that have had no message yet; the oldest makes way for a new one. */
    int silent[256];
    unsigned next_silent;
};

/* Listens on the sockets of schema/launch.h. Returns false, with errno, on failure. */
MUST_USE bool listener_open(struct listener *listener);

/* Handles what has come. */
void listener_work(struct listener *listener);
