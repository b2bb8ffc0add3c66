/* The two ways to deliver an upload: to a folder, and over HTTP. */
#pragma once

#include "collect/encode.h"
#include "send/libcurl.h"
#include "send/receipt.h"

#define DELIVERY_REASON_BYTES 512

enum delivery_result {
    DELIVERY_PENDING,
    DELIVERY_DONE,
    DELIVERY_FAILED,    /* the server is away or busy */
    DELIVERY_MISROUTED, /* worth trying again, but someone must fix a setting first */
    DELIVERY_REFUSED,   /* this upload will never be taken */
};

/* How one attempt has turned out. */
struct delivery {
    enum delivery_result result;
    uint64_t retry_after_ns;            /* as the server asked, or 0 */
    bool may_be_its_fault;              /* other uploads might fare better */
    char reason[DELIVERY_REASON_BYTES]; /* unless it is pending or done */
};

/* Writes a file for `emberline upload` to send later, and makes the folder if need be. The file has its
 * .ember name only once it is whole. */
struct delivery folder_write(const char *folder, const struct upload *upload);

/* The same, in a folder that is open. Returns an errno value. */
int folder_write_whole(int folder, const char *name, mode_t mode, const struct upload *upload);

/* Posts uploads, in steps short enough for the caller to do its other work between. Starts zeroed. */
struct http {
    const struct libcurl *curl;
    CURLM *multi; /* keeps connections from one upload to the next */
    bool has_moved;
};

/* Starts zeroed. */
struct http_post {
    struct delivery delivery;
    struct http *http;
    CURL *transfer;
    struct curl_slist *headers;
    curl_off_t sent_bytes;
    char error[CURL_ERROR_SIZE];
    char *reply; /* its start, with a NUL after it; or NULL */
    size_t reply_bytes;
    bool is_reply_cut;
};

/* The upload and the post stay where they are until http_end. The post may have failed already. */
void http_begin(struct http *http, const struct config *config, const struct upload *upload,
                struct http_post *post);

/* Moves every post on without waiting, and sets the delivery of those that end. Returns whether any has
 * ended, or sent more. */
bool http_advance(struct http *http);

/* Of a post that is done. Returns NULL unless the reply is one. */
struct receipt *http_receipt(const struct http_post *post, const struct config *config,
                             const struct upload *upload);

/* Until a post can move on, at most. */
void http_wait(struct http *http, uint64_t timeout_ns);

/* Whether it has ended, is pending, or never began. */
void http_end(struct http *http, struct http_post *post);

/* Drops the connections. Every post must have had its http_end. */
void http_deinit(struct http *http);
