#include "send/upload_queue.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/warning.h"

#define FIRST_BACKOFF_NS (250 * MILLISECOND_NS)
#define LONGEST_BACKOFF_NS (30 * SECOND_NS)

enum {
    FULL_AT = 32,
    UPLOADS_PER_DOUBLING = 8,
    MOST_UPLOADS = 128,
    STEP_WAIT_MS = 5,
};

static void drop_first(struct upload_queue *queue)
{
    struct upload *upload = queue->first;
    queue->first = upload->next;
    queue->count--;
    queue->size_bytes -= upload->size_bytes;
    free(upload);
}

void upload_queue_deinit(struct upload_queue *queue)
{
    http_deinit(&queue->http);
    while (queue->first)
        drop_first(queue);
}

void upload_queue_add(struct upload_queue *queue, struct upload *upload)
{
    struct upload **link = &queue->first;
    while (*link)
        link = &(*link)->next;
    *link = upload;
    queue->count++;
    queue->size_bytes += upload->size_bytes;
}

unsigned upload_queue_intervals_per_upload(const struct upload_queue *queue, const struct config *config)
{
    if (queue->count >= MOST_UPLOADS || queue->size_bytes >= config_upload_queue_bytes(config))
        return 0;
    return queue->count < FULL_AT ? 1 : 2U << (queue->count - FULL_AT) / UPLOADS_PER_DOUBLING;
}

/* From half the full wait to all of it, so that a fleet does not come back in step. */
static uint64_t backoff_ns(const struct upload_queue *queue, const struct config *config)
{
    uint64_t longest_ns = MIN(MAX(4 * config->interval_ns, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS);
    uint64_t full_ns = MIN(FIRST_BACKOFF_NS << MIN(queue->failures, 16), longest_ns);
    uint64_t seed = queue->first->id[0] ^ clock_now_ns();
    return full_ns / 2 + random_next(&seed) % (full_ns / 2);
}

static void retry_later(struct upload_queue *queue, const struct config *config,
                        const struct delivery *delivery)
{
    uint64_t wait_ns = backoff_ns(queue, config);
    queue->retry_at_ns = clock_now_ns() + MAX(wait_ns, delivery->retry_after_ns);
    queue->failures++;
    memcpy(queue->reason, delivery->reason, sizeof queue->reason);
}

static struct delivery deliver(struct upload_queue *queue, const struct config *config)
{
    struct delivery delivery;
    if (*config->output)
        return folder_write(config->output, queue->first);
    if (!queue->http.transfer && relay_send(&config->relay, queue->first, &delivery))
        return delivery;
    return http_post(&queue->http, config, queue->first, STEP_WAIT_MS);
}

uint64_t upload_queue_work(struct upload_queue *queue, const struct config *config)
{
    if (!queue->first || clock_now_ns() < queue->retry_at_ns)
        return queue->first ? queue->retry_at_ns : UINT64_MAX;

    struct delivery delivery = deliver(queue, config);
    switch (delivery.result) {
    case DELIVERY_PENDING:
        break;
    case DELIVERY_REFUSED:
        warning_post(WARNING_REFUSED, "an upload was dropped: %s", delivery.reason);
        queue->refused++;
        __attribute__((fallthrough));
    case DELIVERY_DONE:
        drop_first(queue);
        upload_queue_retry_now(queue);
        queue->reason[0] = '\0';
        break;
    case DELIVERY_MISROUTED:
    case DELIVERY_FAILED:
        retry_later(queue, config, &delivery);
        queue->needs_attention = delivery.result == DELIVERY_MISROUTED || queue->count >= FULL_AT;
        break;
    }
    return queue->first ? queue->retry_at_ns : UINT64_MAX;
}

void upload_queue_retry_now(struct upload_queue *queue)
{
    queue->failures = 0;
    queue->retry_at_ns = 0;
    queue->needs_attention = false;
}

uint64_t upload_queue_duration_ns(const struct upload_queue *queue)
{
    uint64_t duration_ns = 0;
    for (const struct upload *upload = queue->first; upload; upload = upload->next)
        duration_ns += upload->duration_ns;
    return duration_ns;
}
