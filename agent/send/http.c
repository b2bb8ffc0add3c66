#include "send/transport.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/fork_lock.h"
#include "sent.h"

enum {
    LOOKUP_LOCK_MS = 50,
    CONNECT_TIMEOUT_S = 10,
    STALL_TIMEOUT_S = 20,
    TOTAL_TIMEOUT_S = 300,
    RETRY_AFTER_MAX_S = 300,
    /* CURLOPT_QUICK_EXIT, by number since headers before 7.87 lack it. Without it, ending a
     * transfer waits for a name look-up that may hang. */
    OPTION_QUICK_EXIT = 322,
};

/* Without a callback, libcurl would write the reply to stdout. */
static size_t keep_reply(char *data, size_t size, size_t count, void *context)
{
    struct http *http = context;
    size_t kept = strlen(http->reply), bytes = MIN(size * count, sizeof http->reply - 1 - kept);
    *(char *)mempcpy(http->reply + kept, data, bytes) = '\0';
    return size * count;
}

static bool add_header(struct http *http, const char *header)
{
    struct curl_slist *headers = http->curl->slist_append(http->headers, header);
    if (headers)
        http->headers = headers;
    return headers != NULL;
}

static bool transfer_begin(struct http *http, const struct config *config, const struct upload *upload)
{
    const struct libcurl *curl = http->curl;
    char authorization[sizeof config->token + 32];
    snprintf(authorization, sizeof authorization, "Authorization: Bearer %s", config->token);
    char sent[sizeof SENT_HEADER + 32];
    snprintf(sent, sizeof sent, SENT_HEADER ": %" PRId64, time_by_boot_date_ms(upload->boot_date_ms));
    if (!http->multi)
        http->multi = curl->multi_init();
    CURL *transfer = http->transfer = curl->easy_init();
    if (!http->multi || !transfer || !add_header(http, "Content-Type: application/octet-stream") ||
        !add_header(http, "Expect:") || !add_header(http, "Accept: text/plain") || !add_header(http, sent) ||
        (*config->token && !add_header(http, authorization)))
        return false;

    http->error[0] = http->reply[0] = '\0';
    __typeof__(curl->easy_setopt) set = curl->easy_setopt;
    set(transfer, CURLOPT_NOSIGNAL, 1L);
    set(transfer, (CURLoption)OPTION_QUICK_EXIT, 1L);
    set(transfer, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    set(transfer, CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(transfer, CURLOPT_LOW_SPEED_TIME, (long)STALL_TIMEOUT_S);
    set(transfer, CURLOPT_TIMEOUT, (long)TOTAL_TIMEOUT_S);
    set(transfer, CURLOPT_ERRORBUFFER, http->error);
    set(transfer, CURLOPT_WRITEFUNCTION, keep_reply);
    set(transfer, CURLOPT_WRITEDATA, http);
    set(transfer, CURLOPT_HTTPHEADER, http->headers);
    set(transfer, CURLOPT_POSTFIELDS, upload->body);
    set(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)upload->size_bytes);
    /* These copy their strings, and so can fail. */
    return set(transfer, CURLOPT_URL, config->url) == CURLE_OK &&
           (!*config->ca_file || set(transfer, CURLOPT_CAINFO, config->ca_file) == CURLE_OK) &&
           set(transfer, CURLOPT_PROXY, config->proxy) == CURLE_OK &&
           set(transfer, CURLOPT_NOPROXY, config->no_proxy) == CURLE_OK &&
           set(transfer, CURLOPT_USERAGENT, "emberline-agent/" EMBERLINE_VERSION) == CURLE_OK &&
           curl->multi_add_handle(http->multi, transfer) == CURLM_OK;
}

static void transfer_end(struct http *http)
{
    if (http->multi && http->transfer)
        http->curl->multi_remove_handle(http->multi, http->transfer);
    http->curl->easy_cleanup(http->transfer);
    http->curl->slist_free_all(http->headers);
    http->transfer = NULL;
    http->headers = NULL;
}

static enum delivery_result result_of_status(long status)
{
    if (status / 100 == 2)
        return DELIVERY_DONE;
    if (status >= 500 || status == 408 || status == 429)
        return DELIVERY_FAILED;
    bool is_about_the_upload = status == 400 || status == 413 || status == 415 || status == 422;
    return is_about_the_upload ? DELIVERY_REFUSED : DELIVERY_MISROUTED;
}

static void set_result(struct http *http, CURLcode code, struct delivery *delivery)
{
    if (code != CURLE_OK) {
        bool needs_fixing = code == CURLE_URL_MALFORMAT || code == CURLE_PEER_FAILED_VERIFICATION ||
                            code == CURLE_SSL_CACERT_BADFILE;
        delivery->result = needs_fixing ? DELIVERY_MISROUTED : DELIVERY_FAILED;
        snprintf(delivery->reason, sizeof delivery->reason, "%s",
                 *http->error ? http->error : http->curl->easy_strerror(code));
        return;
    }
    long status = 0;
    curl_off_t retry_after_s = 0;
    http->curl->easy_getinfo(http->transfer, CURLINFO_RESPONSE_CODE, &status);
    http->curl->easy_getinfo(http->transfer, CURLINFO_RETRY_AFTER, &retry_after_s);
    delivery->result = result_of_status(status);
    delivery->retry_after_ns = (uint64_t)MIN(MAX(retry_after_s, 0), RETRY_AFTER_MAX_S) * SECOND_NS;
    snprintf(delivery->reason, sizeof delivery->reason, "the server answered %ld %.*s", status,
             (int)strcspn(http->reply, "\r\n"), http->reply);
}

/* A name look-up runs on a thread of libcurl's, and reads files with stdio. A child forked meanwhile would
 * inherit those streams, and rewind the host's descriptors of the same numbers at exit. So the fork lock is
 * held until it is done, or has got as far as waiting for the network. */
static void await_lookup(struct http *http)
{
    uint64_t deadline_ns = clock_now_ns() + LOOKUP_LOCK_MS * MILLISECOND_NS;
    int running;
    curl_off_t lookup_us = 0;
    while (http->curl->multi_perform(http->multi, &running) == CURLM_OK && running &&
           clock_now_ns() < deadline_ns &&
           http->curl->easy_getinfo(http->transfer, CURLINFO_NAMELOOKUP_TIME_T, &lookup_us) == CURLE_OK &&
           !lookup_us)
        http->curl->multi_poll(http->multi, NULL, 0, 1, NULL);
}

static void transfer_step(struct http *http, const struct config *config, const struct upload *upload,
                          struct delivery *delivery)
{
    bool has_begun = http->transfer;
    if (!has_begun && (has_begun = transfer_begin(http, config, upload)))
        await_lookup(http);

    int count;
    const CURLMsg *message;
    if (!has_begun || http->curl->multi_perform(http->multi, &count) != CURLM_OK)
        set_result(http, CURLE_OUT_OF_MEMORY, delivery);
    else if ((message = http->curl->multi_info_read(http->multi, &count)))
        set_result(http, message->data.result, delivery);

    if (delivery->result != DELIVERY_PENDING)
        transfer_end(http);
}

struct delivery http_post(struct http *http, const struct config *config, const struct upload *upload,
                          int wait_ms)
{
    struct delivery delivery = {.result = DELIVERY_PENDING};
    const char *error = NULL;
    if (!(http->curl = libcurl_load(&error))) {
        delivery.result = DELIVERY_MISROUTED;
        snprintf(delivery.reason, sizeof delivery.reason, "cannot load libcurl: %s", error);
        return delivery;
    }

    if (http->transfer)
        http->curl->multi_poll(http->multi, NULL, 0, wait_ms, NULL);
    fork_lock_enter();
    transfer_step(http, config, upload, &delivery);
    fork_lock_leave();
    return delivery;
}

void http_deinit(struct http *http)
{
    if (!http->curl)
        return;
    fork_lock_enter();
    transfer_end(http);
    if (http->multi)
        http->curl->multi_cleanup(http->multi);
    fork_lock_leave();
    *http = (struct http){0};
}
