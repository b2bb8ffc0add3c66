/* How an agent hands uploads to the `emberline run` that started it, which posts them. The program
 * then needs no libcurl, and a short-lived child does not wait for the server.
 *
 * The launcher sets RELAY_VARIABLE to NAME:SECRET:UID:URL, and EMBERLINE_URL to URL. An agent that
 * has been given another destination ignores the relay.
 *
 * NAME is a stream socket in the abstract namespace, which any local user can reach or, later, bind.
 * So the launcher takes only requests that hold SECRET, and an agent talks only to a peer whose user
 * is UID. With no such peer, as when a daemon has outlived the launcher, it posts to URL itself.
 *
 * A connection carries one request, the upload's bytes, and one byte in reply. An agent that gets
 * no reply sends the upload again, and its id makes it count once.
 *
 * A request of 0 bytes carries a descriptor instead, as SCM_RIGHTS, and gets no reply. That is a program or
 * library with debug information, which an upload is about to mention. */
#pragma once

#include <stdint.h>

#define RELAY_VARIABLE "EMBERLINE_RELAY"

enum {
    RELAY_NAME_MAX_BYTES = 64,
    RELAY_SECRET_BYTES = 32, /* hexadecimal digits */
};

struct relay_request {
    char secret[RELAY_SECRET_BYTES];
    uint32_t size_bytes;
    uint32_t sent_unix_s; /* as in sent.h; or 0, which leaves it to the launcher's clock */
};

enum relay_reply {
    RELAY_TAKEN = '+', /* the launcher now answers for it */
    RELAY_FULL = '-',  /* try again later */
};
