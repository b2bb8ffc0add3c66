/* Posts one upload at a time, in steps short enough for the reporter to do its other work between. */
#pragma once

#include "collect/encode.h"
#include "send/delivery.h"
#include "send/libcurl.h"

/* Starts zeroed. */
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
