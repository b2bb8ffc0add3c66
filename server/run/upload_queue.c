#include "run/upload_queue.h"

#include <inttypes.h>

#include "base/limits.h"
#include "run/messages.h"
#include "sent.h"

#define TARGET "profiles?format=text"

/* Several at once hide a distant server's latency, and share its commits. */
#define POSTERS 4

#define MAX_HELD_BYTES MAX_BODY_BYTES
/* Uploads that will never be sent must leave room for those that may. */
#define MAX_REFUSED_BYTES (MAX_HELD_BYTES / 4)
/* Bounds their number too, so that one command line can name them all. */
#define MIN_WEIGHT_BYTES ((size_t)4096)

#define FIRST_PAUSE_US 25000
#define MAX_PAUSE_US (30 * G_USEC_PER_SEC)
#define FINAL_ATTEMPTS 3

struct poster {
    struct upload_queue *queue;
    struct client *client;
    GBytes *upload;  /* The one that it is posting, or NULL. */
    int64_t boot_ms; /* Of that one. */
};

struct upload_queue {
    struct arena arena;
    upload_queue_on_stored *on_stored;
    void *context;

    GMutex lock; /* Of all below. Never held while posting or saying. */
    GCond changed;
    struct poster posters[POSTERS];
    GQueue waiting;
    GHashTable *boot_dates; /* Of the uploads that are held. */
    unsigned in_flight;
    size_t held_bytes, refused_bytes;
    unsigned failures;     /* Since the last success. */
    int64_t resume_us;     /* After its own pause. */
    int64_t not_before_us; /* As the server has asked. */
    bool has_complained, has_refused, is_finished;
    struct upload_queue_result result; /* Until the end, `unsent` has the refused. */
};

bool upload_queue_probe(struct client *client, GError **error)
{
    /* It meets every check that an upload does, and is then refused for its parameter. A refused body would
     * show in the server's log. */
    g_autoptr(GError) answer = NULL;
    if (client_post(client, TARGET "&from=probe", NULL, "", 0, &answer) || answer->code == FAILURE_PROFILE)
        return true;
    if (answer->code != FAILURE_UNAVAILABLE)
        g_prefix_error(&answer, "%s refuses uploads: ", client_shown_server(client));
    g_propagate_error(error, g_steal_pointer(&answer));
    return false;
}

static size_t weight_bytes(GBytes *upload)
{
    return MAX(g_bytes_get_size(upload), MIN_WEIGHT_BYTES);
}

bool upload_queue_take(void *context, GBytes *upload, int64_t boot_ms)
{
    struct upload_queue *queue = context;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&queue->lock);
    if (queue->held_bytes + weight_bytes(upload) > MAX_HELD_BYTES) {
        queue->result.turned_away++;
        return false;
    }
    queue->held_bytes += weight_bytes(upload);
    queue->result.moved_dates |= ABS(boot_ms - boot_date_ms()) >= 1000;
    g_queue_push_tail(&queue->waiting, g_bytes_ref(upload));
    g_hash_table_insert(queue->boot_dates, upload, g_memdup2(&boot_ms, sizeof boot_ms));
    g_cond_broadcast(&queue->changed);
    return true;
}

/* Sets the flag, and returns whether this is the time to speak. */
static bool is_news(struct upload_queue *queue, bool *has_said)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&queue->lock);
    bool is_first = !*has_said && !queue->is_finished;
    *has_said = true;
    return is_first;
}

void upload_queue_complain(struct upload_queue *queue, const GError *error)
{
    if (is_news(queue, &queue->has_complained))
        say("%s", error->message);
}

/* While the server is failing, one upload at a time tries it. */
static void claim_upload(struct poster *poster)
{
    struct upload_queue *queue = poster->queue;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&queue->lock);
    for (;;) {
        int64_t due_us = MAX(queue->resume_us, queue->not_before_us);
        if (queue->is_finished || !queue->waiting.length || (queue->failures && queue->in_flight))
            g_cond_wait(&queue->changed, &queue->lock);
        else if (g_get_monotonic_time() < due_us)
            g_cond_wait_until(&queue->changed, &queue->lock, due_us);
        else
            break;
    }
    poster->upload = g_queue_pop_head(&queue->waiting);
    poster->boot_ms = *(int64_t *)g_hash_table_lookup(queue->boot_dates, poster->upload);
    queue->in_flight++;
}

static void release(struct upload_queue *queue, GBytes *upload)
{
    queue->held_bytes -= weight_bytes(upload);
    g_hash_table_remove(queue->boot_dates, upload);
    g_bytes_unref(upload);
}

static void note_stored(struct upload_queue *queue, GBytes *upload)
{
    release(queue, upload);
    queue->result.stored++;
    queue->failures = 0;
    queue->resume_us = 0;
    queue->has_complained = false;
}

static void note_refused(struct upload_queue *queue, GBytes *upload)
{
    if (queue->refused_bytes + weight_bytes(upload) <= MAX_REFUSED_BYTES) {
        queue->refused_bytes += weight_bytes(upload);
        g_ptr_array_add(queue->result.unsent, upload);
    } else {
        release(queue, upload);
        queue->result.dropped++;
    }
}

/* It goes to the back, in case the fault is its own. The jitter keeps a fleet from returning as one. */
static void note_failed(struct upload_queue *queue, GBytes *upload, int64_t retry_after_us)
{
    queue->not_before_us = MAX(queue->not_before_us, g_get_monotonic_time() + retry_after_us);
    g_queue_push_tail(&queue->waiting, upload);
    int64_t pause_us = MIN((int64_t)FIRST_PAUSE_US << MIN(queue->failures, 20), MAX_PAUSE_US);
    queue->resume_us = g_get_monotonic_time() + (int64_t)((double)pause_us * g_random_double_range(0.5, 1));
    queue->failures++;
}

static void settle(struct poster *poster, const GError *error)
{
    struct upload_queue *queue = poster->queue;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&queue->lock);
    if (queue->is_finished)
        return;
    GBytes *upload = g_steal_pointer(&poster->upload);
    if (!error)
        note_stored(queue, upload);
    else if (error->code == FAILURE_PROFILE)
        note_refused(queue, upload);
    else
        note_failed(queue, upload, client_retry_after_us(poster->client));
    queue->in_flight--;
    g_cond_broadcast(&queue->changed);
}

static void post(struct poster *poster)
{
    struct upload_queue *queue = poster->queue;
    g_autoptr(GError) error = NULL;
    size_t size_bytes;
    const void *body = g_bytes_get_data(poster->upload, &size_bytes);
    g_autofree char *sent = g_strdup_printf(SENT_HEADER ": %" PRId64, time_by_boot_date_ms(poster->boot_ms));
    if (client_post(poster->client, TARGET, sent, body, size_bytes, &error)) {
        if (queue->on_stored)
            queue->on_stored(queue->context, poster->upload);
    } else if (error->code == FAILURE_PROFILE) {
        if (is_news(queue, &queue->has_refused))
            say("the server refused an upload: %s", error->message);
    } else {
        if (error->code != FAILURE_UNAVAILABLE)
            g_prefix_error(&error, "%s refuses uploads: ", client_shown_server(poster->client));
        upload_queue_complain(queue, error);
    }
    settle(poster, error);
}

static _Noreturn void *poster_run(void *poster)
{
    for (;;) {
        claim_upload(poster);
        post(poster);
    }
}

struct upload_queue *upload_queue_create(const char *server, upload_queue_on_stored *on_stored, void *context,
                                         GError **error)
{
    struct upload_queue *queue = g_new0(struct upload_queue, 1);
    queue->on_stored = on_stored;
    queue->context = context;
    queue->result.unsent = g_ptr_array_new();
    queue->boot_dates = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_mutex_init(&queue->lock);
    g_cond_init(&queue->changed);
    for (struct poster *poster = queue->posters; poster < queue->posters + POSTERS; poster++) {
        poster->queue = queue;
        poster->client = client_create(&queue->arena, server, error);
        if (!poster->client || !g_thread_try_new("poster", poster_run, poster, error))
            return NULL;
    }
    return queue;
}

static bool has_more_to_try(const struct upload_queue *queue, int64_t deadline_us)
{
    return queue->waiting.length && queue->failures < FINAL_ATTEMPTS && queue->not_before_us < deadline_us;
}

struct upload_queue_result upload_queue_finish(struct upload_queue *queue, int64_t deadline_us)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&queue->lock);
    queue->failures = 0;
    queue->resume_us = 0;
    g_cond_broadcast(&queue->changed);
    while ((queue->in_flight || has_more_to_try(queue, deadline_us)) &&
           g_cond_wait_until(&queue->changed, &queue->lock, deadline_us))
        continue;

    queue->is_finished = true;
    for (const struct poster *poster = queue->posters; poster < queue->posters + POSTERS; poster++)
        if (poster->upload)
            g_ptr_array_add(queue->result.unsent, poster->upload);
    while (queue->waiting.length)
        g_ptr_array_add(queue->result.unsent, g_queue_pop_head(&queue->waiting));
    return queue->result;
}
