#include "run/courier.h"

#include <inttypes.h>

#include "profile/limits.h"
#include "run/say.h"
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
    struct courier *courier;
    struct client *client;
    GBytes *upload;  /* The one that it is posting, or NULL. */
    int64_t boot_ms; /* Of that one. */
};

struct courier {
    struct arena arena;
    courier_on_stored *on_stored;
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
    struct courier_result result; /* Until the end, `unsent` has the refused. */
};

bool courier_probe(struct client *client, GError **error)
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

bool courier_take(void *context, GBytes *upload, int64_t boot_ms)
{
    struct courier *courier = context;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&courier->lock);
    if (courier->held_bytes + weight_bytes(upload) > MAX_HELD_BYTES) {
        courier->result.turned_away++;
        return false;
    }
    courier->held_bytes += weight_bytes(upload);
    courier->result.moved_dates |= ABS(boot_ms - boot_date_ms()) >= 1000;
    g_queue_push_tail(&courier->waiting, g_bytes_ref(upload));
    g_hash_table_insert(courier->boot_dates, upload, g_memdup2(&boot_ms, sizeof boot_ms));
    g_cond_broadcast(&courier->changed);
    return true;
}

/* Sets the flag, and returns whether this is the time to speak. */
static bool is_news(struct courier *courier, bool *has_said)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&courier->lock);
    bool is_first = !*has_said && !courier->is_finished;
    *has_said = true;
    return is_first;
}

void courier_complain(struct courier *courier, const GError *error)
{
    if (is_news(courier, &courier->has_complained))
        say("%s", error->message);
}

/* While the server is failing, one upload at a time tries it. */
static void claim_upload(struct poster *poster)
{
    struct courier *courier = poster->courier;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&courier->lock);
    for (;;) {
        int64_t due_us = MAX(courier->resume_us, courier->not_before_us);
        if (courier->is_finished || !courier->waiting.length || (courier->failures && courier->in_flight))
            g_cond_wait(&courier->changed, &courier->lock);
        else if (g_get_monotonic_time() < due_us)
            g_cond_wait_until(&courier->changed, &courier->lock, due_us);
        else
            break;
    }
    poster->upload = g_queue_pop_head(&courier->waiting);
    poster->boot_ms = *(int64_t *)g_hash_table_lookup(courier->boot_dates, poster->upload);
    courier->in_flight++;
}

static void release(struct courier *courier, GBytes *upload)
{
    courier->held_bytes -= weight_bytes(upload);
    g_hash_table_remove(courier->boot_dates, upload);
    g_bytes_unref(upload);
}

static void note_stored(struct courier *courier, GBytes *upload)
{
    release(courier, upload);
    courier->result.stored++;
    courier->failures = 0;
    courier->resume_us = 0;
    courier->has_complained = false;
}

static void note_refused(struct courier *courier, GBytes *upload)
{
    if (courier->refused_bytes + weight_bytes(upload) <= MAX_REFUSED_BYTES) {
        courier->refused_bytes += weight_bytes(upload);
        g_ptr_array_add(courier->result.unsent, upload);
    } else {
        release(courier, upload);
        courier->result.dropped++;
    }
}

/* It goes to the back, in case the fault is its own. The jitter keeps a fleet from returning as one. */
static void note_failed(struct courier *courier, GBytes *upload, int64_t retry_after_us)
{
    courier->not_before_us = MAX(courier->not_before_us, g_get_monotonic_time() + retry_after_us);
    g_queue_push_tail(&courier->waiting, upload);
    int64_t pause_us = MIN((int64_t)FIRST_PAUSE_US << MIN(courier->failures, 20), MAX_PAUSE_US);
    courier->resume_us = g_get_monotonic_time() + (int64_t)((double)pause_us * g_random_double_range(0.5, 1));
    courier->failures++;
}

static void settle(struct poster *poster, const GError *error)
{
    struct courier *courier = poster->courier;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&courier->lock);
    if (courier->is_finished)
        return;
    GBytes *upload = g_steal_pointer(&poster->upload);
    if (!error)
        note_stored(courier, upload);
    else if (error->code == FAILURE_PROFILE)
        note_refused(courier, upload);
    else
        note_failed(courier, upload, client_retry_after_us(poster->client));
    courier->in_flight--;
    g_cond_broadcast(&courier->changed);
}

static void post(struct poster *poster)
{
    struct courier *courier = poster->courier;
    g_autoptr(GError) error = NULL;
    size_t size_bytes;
    const void *body = g_bytes_get_data(poster->upload, &size_bytes);
    g_autofree char *sent = g_strdup_printf(SENT_HEADER ": %" PRId64, time_by_boot_date_ms(poster->boot_ms));
    if (client_post(poster->client, TARGET, sent, body, size_bytes, &error)) {
        if (courier->on_stored)
            courier->on_stored(courier->context, poster->upload);
    } else if (error->code == FAILURE_PROFILE) {
        if (is_news(courier, &courier->has_refused))
            say("the server refused an upload: %s", error->message);
    } else {
        if (error->code != FAILURE_UNAVAILABLE)
            g_prefix_error(&error, "%s refuses uploads: ", client_shown_server(poster->client));
        courier_complain(courier, error);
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

struct courier *courier_create(const char *server, courier_on_stored *on_stored, void *context,
                               GError **error)
{
    struct courier *courier = g_new0(struct courier, 1);
    courier->on_stored = on_stored;
    courier->context = context;
    courier->result.unsent = g_ptr_array_new();
    courier->boot_dates = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_mutex_init(&courier->lock);
    g_cond_init(&courier->changed);
    for (struct poster *poster = courier->posters; poster < courier->posters + POSTERS; poster++) {
        poster->courier = courier;
        poster->client = client_create(&courier->arena, server, error);
        if (!poster->client || !g_thread_try_new("poster", poster_run, poster, error))
            return NULL;
    }
    return courier;
}

static bool has_more_to_try(const struct courier *courier, int64_t deadline_us)
{
    return courier->waiting.length && courier->failures < FINAL_ATTEMPTS &&
           courier->not_before_us < deadline_us;
}

struct courier_result courier_finish(struct courier *courier, int64_t deadline_us)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&courier->lock);
    courier->failures = 0;
    courier->resume_us = 0;
    g_cond_broadcast(&courier->changed);
    while ((courier->in_flight || has_more_to_try(courier, deadline_us)) &&
           g_cond_wait_until(&courier->changed, &courier->lock, deadline_us))
        continue;

    courier->is_finished = true;
    for (const struct poster *poster = courier->posters; poster < courier->posters + POSTERS; poster++)
        if (poster->upload)
            g_ptr_array_add(courier->result.unsent, poster->upload);
    while (courier->waiting.length)
        g_ptr_array_add(courier->result.unsent, g_queue_pop_head(&courier->waiting));
    return courier->result;
}
