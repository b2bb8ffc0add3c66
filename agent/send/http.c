#include "send/transport.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fork_lock.h"
#include "probe_protocol.h"
#include "sent.h"

enum {
    QUOTED_REPLY_BYTES = 255,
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
    struct http_post *post = context;
    size_t bytes = MIN(size * count, RECEIPT_MAX_BYTES - post->reply_bytes);
    char *reply = realloc(post->reply, post->reply_bytes + bytes + 1);
    post->is_reply_cut |= !reply || bytes < size * count;
    if (reply) {
        *(char *)mempcpy(reply + post->reply_bytes, data, bytes) = '\0';
        post->reply = reply;
        post->reply_bytes += bytes;
    }
    return size * count;
}

static int note_progress(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                         curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send;
    struct http_post *post = context;
    post->http->has_moved |= sent != post->sent_bytes;
    post->sent_bytes = sent;
    return 0;
}

static bool add_header(struct http_post *post, const char *header)
{
    struct curl_slist *headers = post->http->curl->slist_append(post->headers, header);
    if (headers)
        post->headers = headers;
    return headers != NULL;
}

static bool transfer_begin(struct http_post *post, const struct config *config, const struct upload *upload)
{
    struct http *http = post->http;
    const struct libcurl *curl = http->curl;
    char authorization[sizeof config->token + 32];
    snprintf(authorization, sizeof authorization, "Authorization: Bearer %s", config->token);
    char sent[sizeof SENT_HEADER + 32];
    snprintf(sent, sizeof sent, SENT_HEADER ": %" PRId64, time_by_boot_date_ms(upload->boot_date_ms));
    if (!http->multi)
        http->multi = curl->multi_init();
    CURL *transfer = post->transfer = curl->easy_init();
    if (!http->multi || !transfer || !add_header(post, "Content-Type: application/octet-stream") ||
        !add_header(post, "Expect:") || !add_header(post, "Accept: text/plain") || !add_header(post, sent) ||
        (upload->audience && !add_header(post, PROBES_HEADER ": 1")) ||
        (*config->token && !add_header(post, authorization)))
        return false;

    __typeof__(curl->easy_setopt) set = curl->easy_setopt;
    set(transfer, CURLOPT_NOSIGNAL, 1L);
    set(transfer, (CURLoption)OPTION_QUICK_EXIT, 1L);
    set(transfer, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    set(transfer, CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(transfer, CURLOPT_LOW_SPEED_TIME, (long)STALL_TIMEOUT_S);
    set(transfer, CURLOPT_TIMEOUT, (long)TOTAL_TIMEOUT_S);
    set(transfer, CURLOPT_ERRORBUFFER, post->error);
    set(transfer, CURLOPT_WRITEFUNCTION, keep_reply);
    set(transfer, CURLOPT_WRITEDATA, post);
    set(transfer, CURLOPT_NOPROGRESS, 0L);
    set(transfer, CURLOPT_XFERINFOFUNCTION, note_progress);
    set(transfer, CURLOPT_XFERINFODATA, post);
    set(transfer, CURLOPT_PRIVATE, post);
    set(transfer, CURLOPT_HTTPHEADER, post->headers);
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

static enum delivery_result result_of_status(long status)
{
    if (status / 100 == 2)
        return DELIVERY_DONE;
    if (status >= 500 || status == 408 || status == 429)
        return DELIVERY_FAILED;
    bool is_about_the_upload =
        status == 400 || status == 409 || status == 413 || status == 415 || status == 422;
    return is_about_the_upload ? DELIVERY_REFUSED : DELIVERY_MISROUTED;
}

static void set_result(struct http_post *post, CURLcode code)
{
    const struct http *http = post->http;
    struct delivery *delivery = &post->delivery;
    if (code != CURLE_OK) {
        bool needs_fixing = code == CURLE_URL_MALFORMAT || code == CURLE_PEER_FAILED_VERIFICATION ||
                            code == CURLE_SSL_CACERT_BADFILE;
        delivery->result = needs_fixing ? DELIVERY_MISROUTED : DELIVERY_FAILED;
        snprintf(delivery->reason, sizeof delivery->reason, "%s",
                 *post->error ? post->error : http->curl->easy_strerror(code));
        return;
    }
    long status = 0;
    curl_off_t retry_after_s = 0;
    http->curl->easy_getinfo(post->transfer, CURLINFO_RESPONSE_CODE, &status);
    http->curl->easy_getinfo(post->transfer, CURLINFO_RETRY_AFTER, &retry_after_s);
    delivery->result = result_of_status(status);
    delivery->may_be_its_fault = status == 500;
    delivery->retry_after_ns = (uint64_t)MIN(MAX(retry_after_s, 0), RETRY_AFTER_MAX_S) * SECOND_NS;
    const char *reply = post->reply ? post->reply : "";
    snprintf(delivery->reason, sizeof delivery->reason, "the server answered %ld %.*s", status,
             (int)MIN(strcspn(reply, "\r\n"), QUOTED_REPLY_BYTES), reply);
}

/* A name look-up runs on a thread of libcurl's, and reads files with stdio. A child forked meanwhile would
 * inherit those streams, and rewind the host's descriptors of the same numbers at exit. So the fork lock is
 * held until it is done, or has got as far as waiting for the network. */
static void await_lookup(const struct http_post *post)
{
    const struct http *http = post->http;
    uint64_t deadline_ns = clock_now_ns() + LOOKUP_LOCK_MS * MILLISECOND_NS;
    int running;
    curl_off_t lookup_us = 0;
    while (http->curl->multi_perform(http->multi, &running) == CURLM_OK && running &&
           clock_now_ns() < deadline_ns &&
           http->curl->easy_getinfo(post->transfer, CURLINFO_NAMELOOKUP_TIME_T, &lookup_us) == CURLE_OK &&
           !lookup_us)
        http->curl->multi_poll(http->multi, NULL, 0, 1, NULL);
}

void http_begin(struct http *http, const struct config *config, const struct upload *upload,
                struct http_post *post)
{
    const char *error = NULL;
    if (!(http->curl = libcurl_load(&error))) {
        post->delivery.result = DELIVERY_MISROUTED;
        snprintf(post->delivery.reason, sizeof post->delivery.reason, "cannot load libcurl: %s", error);
        return;
    }
    post->http = http;
    fork_lock_enter();
    if (transfer_begin(post, config, upload))
        await_lookup(post);
    else
        set_result(post, CURLE_OUT_OF_MEMORY);
    fork_lock_leave();
}

bool http_advance(struct http *http)
{
    if (!http->multi)
        return false;
    int count;
    fork_lock_enter();
    http->curl->multi_perform(http->multi, &count);
    for (const CURLMsg *message; (message = http->curl->multi_info_read(http->multi, &count));) {
        char *post = NULL;
        http->curl->easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &post);
        set_result((void *)post, message->data.result);
        http->has_moved = true;
    }
    fork_lock_leave();
    bool has_moved = http->has_moved;
    http->has_moved = false;
    return has_moved;
}

struct receipt *http_receipt(const struct http_post *post, const struct config *config,
                             const struct upload *upload)
{
    if (!upload->audience || post->is_reply_cut)
        return NULL;
    return receipt_read(post->reply, post->reply_bytes, upload->audience, *config->token);
}

void http_wait(struct http *http, uint64_t timeout_ns)
{
    if (http->multi)
        http->curl->multi_poll(http->multi, NULL, 0, (int)howmany(timeout_ns, MILLISECOND_NS), NULL);
}

void http_end(struct http *http, struct http_post *post)
{
    if (!post->http)
        return;
    fork_lock_enter();
    if (http->multi && post->transfer)
        http->curl->multi_remove_handle(http->multi, post->transfer);
    http->curl->easy_cleanup(post->transfer);
    http->curl->slist_free_all(post->headers);
    fork_lock_leave();
    free(post->reply);
}

void http_deinit(struct http *http)
{
    if (!http->multi)
        return;
    fork_lock_enter();
    http->curl->multi_cleanup(http->multi);
    fork_lock_leave();
    *http = (struct http){0};
}
