/* The three ways to deliver an upload: to a folder, to the relay of `emberline run`, and over HTTP. */
#pragma once

#include "collect/encode.h"
#include "send/libcurl.h"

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
    uint64_t retry_after_ns; /* as the server asked, or 0 */
    char reason[512];        /* unless it is pending or done */
};

/* Writes a file for `emberline upload` to send later, and makes the folder if need be. The file has its
 * .ember name only once it is whole. */
struct delivery folder_write(const char *folder, const struct upload *upload);

/* See schema/relay.h. */
bool relay_is_there(const struct relay *relay);

/* Returns false, having done nothing, if it is not there. Otherwise it may take a second or so. */
bool relay_send(const struct relay *relay, const struct upload *upload, struct delivery *delivery);

/* Passes it a descriptor, and waits for no answer. Returns whether it could. */
bool relay_send_file(const struct relay *relay, int file);

/* Posts one upload at a time, in steps short enough for the reporter to do its other work between. Starts
 * zeroed. */
struct http {
    const struct libcurl *curl;
    CURLM *multi; /* keeps the connection from one upload to the next */
    CURL *transfer;
    struct curl_slist *headers;
    char error[CURL_ERROR_SIZE];
    char reply[256]; /* its start */
};

/* Begins or continues posting, waiting up to `wait_ms` for the network. While the result is
 * DELIVERY_PENDING, call again with the same upload. */
struct delivery http_post(struct http *http, const struct config *config, const struct upload *upload,
                          int wait_ms);

/* Drops any transfer, and the connection. */
void http_deinit(struct http *http);

/* Hands the relay those files of the upload just encoded that have debug information, unless this process or
 * its parent has already. By the time the launcher comes to send that, their paths may lead elsewhere. */
void debug_files_send(const struct modules *modules, const struct config *config);
