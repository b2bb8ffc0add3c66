#include "send/upload_queue.h"

#include "base/clock.h"
#include "base/warning.h"

#define FIRST_BACKOFF_NS (250 * MILLISECOND_NS)
#define LONGEST_BACKOFF_NS (30 * SECOND_NS)
#define SHORTEST_POLL_NS (2 * MILLISECOND_NS)
#define LONGEST_POLL_NS SECOND_NS
#define LOOK_PERIOD_NS SECOND_NS
/* A process with less than this to report leaves it to its parent, and so needs no libcurl or connection. */
#define BRIEF_NS SECOND_NS
/* For a server that another process has waited for in vain: enough to notice that it is back. */
#define SHORT_WAIT_NS (100 * MILLISECOND_NS)
#define FULL_WAIT_NS (3600 * SECOND_NS) /* longer than any deadline */
#define PATH_SEARCH_NS (2 * SECOND_NS)

enum {
    FULL_AT = 32,
    UPLOADS_PER_DOUBLING = 8,
    MOST_UPLOADS = 128,
    /* A family has room for this many times as many uploads, and bytes. */
    FAMILY_UPLOADS = 16,
    FAMILY_BYTES = 4,
    /* Several at once hide a distant server's latency, and share its commits. */
    MOST_ATTEMPTS = 16,
    /* A second try covers a connection that had gone stale, or an attempt begun before the server came back.
     * More would only make every exit slow while it is down. */
    LAST_TRIES = 2,
};

/* An upload that is being posted. */
struct attempt {
    struct attempt *next;
    struct upload *upload;
    char file[SPOOL_NAME_BYTES]; /* if it came from the spool, and is the attempt's to free; or empty */
    struct http_post post;
};

static void append(struct upload_queue *queue, struct upload *upload)
{
    upload->next = NULL;
    *(queue->last ? &queue->last->next : &queue->first) = upload;
    queue->last = upload;
    queue->count++;
    queue->size_bytes += upload->size_bytes;
}

void upload_queue_add(struct upload_queue *queue, struct upload *upload)
{
    upload->number = ++queue->added;
    append(queue, upload);
}

bool upload_queue_holds(const struct upload_queue *queue, uint64_t added)
{
    const struct upload *upload = queue->first;
    while (upload && upload->number > added)
        upload = upload->next;
    return upload;
}

static struct upload *take_out(struct upload_queue *queue, struct upload *upload)
{
    struct upload *before = NULL;
    for (struct upload *each = queue->first; each != upload; each = each->next)
        before = each;
    *(before ? &before->next : &queue->first) = upload->next;
    if (queue->last == upload)
        queue->last = before;
    queue->count--;
    queue->size_bytes -= upload->size_bytes;
    return upload;
}

static void end_attempt(struct upload_queue *queue, struct attempt **link)
{
    struct attempt *attempt = *link;
    *link = attempt->next;
    http_end(&queue->http, &attempt->post);
    if (*attempt->file)
        free(attempt->upload);
    free(attempt);
}

static void abandon_attempts(struct upload_queue *queue)
{
    while (queue->attempts)
        end_attempt(queue, &queue->attempts);
    spool_end_listing(&queue->spool, false);
}

void upload_queue_disconnect(struct upload_queue *queue)
{
    abandon_attempts(queue);
    http_deinit(&queue->http);
    spool_close(&queue->spool);
    queue->is_answering = false;
    queue->look_at_ns = 0;
}

struct receipt *upload_queue_take_receipt(struct upload_queue *queue)
{
    struct receipt *receipt = queue->receipts;
    if (receipt)
        queue->receipts = receipt->next;
    return receipt;
}

static void keep_receipt(struct upload_queue *queue, struct receipt *receipt)
{
    struct receipt **link = &queue->receipts;
    while (*link)
        link = &(*link)->next;
    *link = receipt;
}

void upload_queue_deinit(struct upload_queue *queue)
{
    upload_queue_disconnect(queue);
    while (queue->first)
        free(take_out(queue, queue->first));
    while (queue->receipts)
        receipt_release(upload_queue_take_receipt(queue));
}

static unsigned weighted_count(const struct upload_queue *queue)
{
    return queue->count / (queue->serves_family ? FAMILY_UPLOADS : 1);
}

static size_t room_bytes(const struct upload_queue *queue, const struct config *config)
{
    return config_upload_queue_bytes(config) * (queue->serves_family ? FAMILY_BYTES : 1);
}

unsigned upload_queue_intervals_per_upload(const struct upload_queue *queue, const struct config *config)
{
    unsigned count = weighted_count(queue);
    if (count >= MOST_UPLOADS || queue->size_bytes >= room_bytes(queue, config))
        return 0;
    return count < FULL_AT ? 1 : 2U << (count - FULL_AT) / UPLOADS_PER_DOUBLING;
}

static void forget_failures(struct upload_queue *queue)
{
    queue->failures = 0;
    queue->retry_at_ns = 0;
    queue->needs_attention = false;
}

void upload_queue_retry_now(struct upload_queue *queue)
{
    forget_failures(queue);
    queue->not_before_ns = 0;
}

/* From half the full wait to all of it, so that a fleet does not come back in step. */
static uint64_t backoff_ns(const struct upload_queue *queue, const struct config *config)
{
    uint64_t longest_ns = MIN(MAX(4 * config->settings.interval_ns, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS);
    uint64_t full_ns = MIN(FIRST_BACKOFF_NS << MIN(queue->failures, 16), longest_ns);
    uint64_t seed = (uintptr_t)queue ^ clock_now_ns();
    return full_ns / 2 + random_next(&seed) % (full_ns / 2);
}

static void note_failure(struct upload_queue *queue, const struct config *config,
                         const struct delivery *delivery)
{
    uint64_t now_ns = clock_now_ns();
    /* Attempts that fail together count as one. */
    if (now_ns >= queue->retry_at_ns) {
        queue->retry_at_ns = now_ns + backoff_ns(queue, config);
        queue->failures++;
    }
    if (delivery->retry_after_ns)
        queue->not_before_ns = MAX(queue->not_before_ns, now_ns + delivery->retry_after_ns);
    queue->is_answering = false;
    queue->needs_attention =
        !queue->is_quiet && (delivery->result == DELIVERY_MISROUTED || queue->count >= FULL_AT);
    memcpy(queue->reason, delivery->reason, sizeof queue->reason);
}

/* Returns whether the upload is finished with. */
static bool note_result(struct upload_queue *queue, const struct config *config, const struct upload *upload,
                        const struct delivery *delivery)
{
    if (delivery->result != DELIVERY_DONE && delivery->result != DELIVERY_REFUSED) {
        note_failure(queue, config, delivery);
        return false;
    }
    if (delivery->result == DELIVERY_REFUSED) {
        if (!queue->keep_refused || !queue->keep_refused(upload, delivery->reason))
            warning_post(WARNING_REFUSED, "an upload was dropped: %s", delivery->reason);
        queue->refused++;
    } else {
        queue->stored++;
    }
    if (!queue->is_answering)
        spool_mark_server_away(&queue->spool, config, false);
    queue->is_answering = true;
    queue->reason[0] = '\0';
    forget_failures(queue);
    return true;
}

static void settle_own(struct upload_queue *queue, const struct config *config, struct upload *upload,
                       const struct delivery *delivery)
{
    if (!note_result(queue, config, upload, delivery)) {
        if (delivery->may_be_its_fault)
            append(queue, take_out(queue, upload));
        return;
    }
    if (queue->has_copies) {
        char name[SPOOL_NAME_BYTES];
        spool_name_of(&queue->spool, upload, name);
        spool_remove(&queue->spool, config, name);
    }
    free(take_out(queue, upload));
}

static void settle_spooled(struct upload_queue *queue, const struct config *config,
                           const struct attempt *attempt)
{
    const struct delivery *delivery = &attempt->post.delivery;
    if (note_result(queue, config, attempt->upload, delivery))
        spool_remove(&queue->spool, config, attempt->file);
    else if (delivery->may_be_its_fault)
        spool_list_again_later(&queue->spool);
    else
        spool_end_listing(&queue->spool, false);
}

static void settle_attempts(struct upload_queue *queue, const struct config *config)
{
    if (queue->attempts && http_advance(&queue->http))
        queue->active_ns = clock_now_ns();
    for (struct attempt **link = &queue->attempts, *attempt; (attempt = *link);) {
        const struct delivery *delivery = &attempt->post.delivery;
        if (delivery->result == DELIVERY_PENDING) {
            link = &attempt->next;
            continue;
        }
        if (delivery->result == DELIVERY_DONE)
            keep_receipt(queue, http_receipt(&attempt->post, config, attempt->upload));
        if (*attempt->file)
            settle_spooled(queue, config, attempt);
        else
            settle_own(queue, config, attempt->upload, delivery);
        end_attempt(queue, link);
    }
}

static bool is_being_posted(const struct upload_queue *queue, const struct upload *upload)
{
    for (const struct attempt *attempt = queue->attempts; attempt; attempt = attempt->next)
        if (attempt->upload == upload)
            return true;
    return false;
}

static struct upload *first_idle(const struct upload_queue *queue)
{
    struct upload *upload = queue->first;
    while (upload && is_being_posted(queue, upload))
        upload = upload->next;
    return upload;
}

/* While the server is failing, one upload at a time tries it. A single process's go one at a time anyway, and
 * so arrive in order. */
static bool has_room_for_attempt(const struct upload_queue *queue, const struct config *config)
{
    size_t count = 0, size_bytes = 0;
    for (const struct attempt *attempt = queue->attempts; attempt; attempt = attempt->next) {
        count++;
        size_bytes += attempt->upload->size_bytes;
    }
    bool may_overlap = queue->is_answering && (queue->serves_family || first_idle(queue) == queue->first);
    return !count || (may_overlap && count < MOST_ATTEMPTS && size_bytes < room_bytes(queue, config));
}

/* Returns whether there was something to attempt. */
static bool begin_attempt(struct upload_queue *queue, const struct config *config)
{
    struct attempt *attempt = calloc(1, sizeof *attempt);
    if (!attempt) {
        note_failure(queue, config, &(struct delivery){.result = DELIVERY_FAILED, .reason = "out of memory"});
        return false;
    }
    if (!(attempt->upload = first_idle(queue)) &&
        !(attempt->upload = spool_read_next(&queue->spool, attempt->file))) {
        free(attempt);
        return false;
    }
    attempt->next = queue->attempts;
    queue->attempts = attempt;
    if (*config->output)
        attempt->post.delivery = folder_write(config->output, attempt->upload);
    else
        http_begin(&queue->http, config, attempt->upload, &attempt->post);
    queue->active_ns = clock_now_ns();
    return true;
}

static uint64_t resume_ns(const struct upload_queue *queue)
{
    return MAX(queue->retry_at_ns, queue->not_before_ns);
}

static bool has_work(const struct upload_queue *queue)
{
    return queue->first || queue->attempts || queue->spool.listing;
}

static void take_step(struct upload_queue *queue, const struct config *config)
{
    settle_attempts(queue, config);
    if (!has_work(queue) || clock_now_ns() < resume_ns(queue))
        return;
    while (has_room_for_attempt(queue, config) && begin_attempt(queue, config))
        continue;
    if (!queue->attempts)
        spool_end_listing(&queue->spool, true);
    settle_attempts(queue, config);
}

/* The first call only enlists. Sending would load libcurl into a host that is starting, and may be brief. */
static void look_in_spool(struct upload_queue *queue, const struct config *config)
{
    uint64_t now_ns = clock_now_ns();
    if (now_ns < queue->look_at_ns || !*config->spool)
        return;
    spool_enlist(&queue->spool, config);
    if (queue->look_at_ns && !queue->spool.listing && !queue->attempts && now_ns >= resume_ns(queue))
        spool_begin_listing(&queue->spool, config);
    queue->look_at_ns = now_ns + LOOK_PERIOD_NS;
}

uint64_t upload_queue_count_lost(struct upload_queue *queue, const struct config *config)
{
    return queue->refused += spool_take_dropped(&queue->spool, config);
}

/* Merging intervals does not hold back the last uploads of a family's processes. */
static void shed_overflow(struct upload_queue *queue, const struct config *config)
{
    struct upload *upload;
    while (queue->serves_family && queue->count > 1 &&
           (weighted_count(queue) > 2 * MOST_UPLOADS || queue->size_bytes > 2 * room_bytes(queue, config)) &&
           (upload = first_idle(queue))) {
        if (spool_put(&queue->spool, config, upload) != 0) {
            warning_post(WARNING_SPOOL_FULL,
                         "uploads are being dropped, since too many are waiting and there is no spool");
            queue->overflowed++;
            queue->refused++;
        }
        free(take_out(queue, upload));
    }
}

uint64_t upload_queue_work(struct upload_queue *queue, const struct config *config)
{
    look_in_spool(queue, config);
    take_step(queue, config);
    shed_overflow(queue, config);
    if (!queue->attempts)
        return has_work(queue) ? resume_ns(queue) : UINT64_MAX;
    uint64_t now_ns = clock_now_ns();
    return now_ns + MIN(MAX((now_ns - queue->active_ns) / 2, SHORTEST_POLL_NS), LONGEST_POLL_NS);
}

static uint64_t duration_ns(const struct upload_queue *queue)
{
    uint64_t total_ns = 0;
    for (const struct upload *upload = queue->first; upload; upload = upload->next)
        total_ns += upload->duration_ns;
    return total_ns;
}

/* Returns an errno value, unless all are safe. */
static int copy_to_spool(struct upload_queue *queue, const struct config *config)
{
    int error = 0;
    for (const struct upload *upload = queue->first; upload && !error; upload = upload->next)
        error = spool_put(&queue->spool, config, upload);
    queue->has_copies = true;
    return error;
}

/* Returns an errno value, unless the queue is now empty. */
static int move_to_spool(struct upload_queue *queue, const struct config *config)
{
    abandon_attempts(queue);
    int error = 0;
    while (queue->first && !(error = spool_put(&queue->spool, config, queue->first)))
        free(take_out(queue, queue->first));
    return error;
}

static bool parent_sends(const struct upload_queue *queue)
{
    pid_t parent = (pid_t)KERNEL(getppid);
    return parent && spool_has_sender(&queue->spool, parent);
}

static bool can_leave_it_to_another(const struct upload_queue *queue, bool is_away)
{
    if (is_away)
        return spool_has_sender(&queue->spool, 0);
    return !queue->stored && duration_ns(queue) < BRIEF_NS && parent_sends(queue);
}

/* Returns whether all has gone. The server has `patience_ns` to take the first upload. That starts with the
 * attempt, since loading libcurl is not the server's fault. */
static bool send_by(struct upload_queue *queue, const struct config *config, uint64_t patience_ns,
                    uint64_t deadline_ns)
{
    uint64_t stored = queue->stored, impatient_ns = 0;
    while (has_work(queue)) {
        if (!queue->attempts)
            queue->retry_at_ns = 0;
        take_step(queue, config);
        uint64_t now_ns = clock_now_ns();
        impatient_ns = impatient_ns ? impatient_ns : now_ns + patience_ns;
        uint64_t until_ns = queue->stored == stored ? MIN(impatient_ns, deadline_ns) : deadline_ns;
        bool is_hopeless = queue->failures >= LAST_TRIES || queue->not_before_ns >= until_ns;
        if (now_ns >= until_ns || (is_hopeless && !queue->attempts))
            break;
        if (queue->attempts)
            http_wait(&queue->http, until_ns - now_ns);
        else if (queue->not_before_ns > now_ns)
            event_sleep(queue->not_before_ns - now_ns);
    }
    return !has_work(queue) && !queue->failures;
}

/* Its own, and then what others have left, unless the parent is there to do that. The second listing has
 * what was left during the first by processes that saw it going on. */
static bool send_all_by(struct upload_queue *queue, const struct config *config, uint64_t patience_ns,
                        uint64_t deadline_ns)
{
    forget_failures(queue);
    if (!send_by(queue, config, patience_ns, deadline_ns))
        return false;
    for (int i = 0; i < 2 && !parent_sends(queue) && spool_begin_listing(&queue->spool, config); i++)
        if (!send_by(queue, config, queue->is_answering ? FULL_WAIT_NS : patience_ns, deadline_ns))
            return false;
    return true;
}

static const char *why_undelivered(const struct upload_queue *queue, bool was_taking)
{
    if (*queue->reason)
        return queue->reason;
    return was_taking ? "there was no time for every upload" : "the server did not answer in time";
}

static void say_spooled(const struct upload_queue *queue, const struct config *config, const char *reason)
{
    char path[PATH_MAX];
    spool_path(config, path);
    size_t count = queue->spooled;
    if (count && !queue->is_quiet)
        warning_post(
            WARNING_SPOOLED,
            "%zu upload%s in %s for a later agent, or for \"emberline upload --spool\". %s could not "
            "be delivered: %s",
            count, count == 1 ? " waits" : "s wait", path, count == 1 ? "It" : "They", reason);
}

static void say_lost(const struct upload_queue *queue, const struct config *config, int error,
                     const char *reason)
{
    double lost_s = (double)duration_ns(queue) / (double)SECOND_NS;
    char path[PATH_MAX];
    spool_path(config, path);
    if (!*config->spool)
        warning_post(WARNING_UNDELIVERED, "%.3g s of profile could not be delivered: %s", lost_s, reason);
    else
        warning_post(WARNING_UNDELIVERED,
                     "%.3g s of profile could not be kept in %s (%s; see " SPOOL_VARIABLE
                     "), and could not be delivered: %s",
                     lost_s, path, spool_describe_error(error), reason);
}

enum leftovers upload_queue_finish(struct upload_queue *queue, const struct config *config,
                                   enum ending ending, uint64_t deadline_ns)
{
    /* First of all, since the process may not outlive the sending: it may be dying with a lock that loading
     * libcurl needs, or be killed for taking too long. */
    bool is_safe = copy_to_spool(queue, config) == 0;
    spool_withdraw(&queue->spool);
    queue->look_at_ns = deadline_ns + LOOK_PERIOD_NS;

    bool is_away = is_safe && spool_server_is_away(&queue->spool, config);
    /* A search of the PATH is many execs, which must not each wait. */
    bool is_repeat =
        ending == ENDING_EXEC && queue->gave_up_ns && clock_now_ns() < queue->gave_up_ns + PATH_SEARCH_NS;
    if (is_repeat || (ending != ENDING_STOP && is_safe && can_leave_it_to_another(queue, is_away)))
        return move_to_spool(queue, config) ? LEFTOVERS_LOST : LEFTOVERS_SPOOLED;

    if (!is_safe)
        queue->not_before_ns = 0;
    uint64_t stored = queue->stored;
    if (send_all_by(queue, config, is_away && ending != ENDING_STOP ? SHORT_WAIT_NS : FULL_WAIT_NS,
                    deadline_ns))
        return LEFTOVERS_NONE;

    bool was_taking = queue->stored > stored, has_own = queue->first;
    const char *reason = why_undelivered(queue, was_taking);
    queue->gave_up_ns = clock_now_ns();
    if (!is_away && !was_taking)
        spool_mark_server_away(&queue->spool, config, true);
    int error = move_to_spool(queue, config);
    queue->spooled = spool_count(&queue->spool, config);
    if (!error) {
        say_spooled(queue, config, reason);
        return has_own ? LEFTOVERS_SPOOLED : LEFTOVERS_NONE;
    }
    if (ending != ENDING_EXEC && !queue->is_quiet)
        say_lost(queue, config, error, reason);
    return LEFTOVERS_LOST;
}
