/* The server's reply to an upload, with the probes of its process: see schema/upload.proto. */
#pragma once

#include "base/base.h"
#include "upload.pb-c.h"

/* It never changes, so any number of processes can hold it. */
struct receipt {
    struct receipt *next; /* in its upload queue */
    unsigned holders;
    uint64_t audience; /* of the upload */
    uint64_t received_ns;
    bool is_authorised; /* the agent sent a token, and the server has tokens */
    Ember__Receipt *message;
};

/* The bytes may be any. Returns NULL unless they are a receipt within the limits of probe_protocol.h, with no
 * control character in its text, and there is memory. The caller is its one holder. */
struct receipt *receipt_read(const void *bytes, size_t size_bytes, uint64_t audience, bool sent_token);

/* Both accept NULL. */
struct receipt *receipt_hold(struct receipt *receipt);
void receipt_release(struct receipt *receipt);

/* By clock_now_ns. */
uint64_t receipt_expiry_ns(const struct receipt *receipt, const Ember__Probe *probe);
