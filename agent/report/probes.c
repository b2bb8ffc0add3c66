#include "report/probes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "collect/wishes.h"
#include "report/collector.h"

/* An older receipt may have a probe that has since been ended, so a new process does not start with it. */
#define FRESH_NS (60 * SECOND_NS)
#define FRESH_INTERVALS 2

#define STATE(name) EMBER__PROBE_STATE__PROBE_STATE_##name

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH64(text, strlen(text), seed);
}

/* The program gives the label `build`. */
uint64_t probes_audience(const struct settings *settings, const struct modules *modules, uint32_t program)
{
    const struct image *image = program ? &modules_get(modules, program)->image : NULL;
    uint64_t hash =
        hash_text(settings->service, image ? XXH64(image->fingerprint, image->fingerprint_bytes, 0) : 0);
    for (const struct label *label = settings->labels; label < settings->labels + settings->label_count;
         label++)
        hash = hash_text(label->value, hash_text(label->key, hash));
    return hash | 1;
}

static void set_receipt(struct probes *probes, struct receipt *receipt)
{
    if (receipt == probes->receipt)
        return;
    receipt_release(probes->receipt);
    probes->receipt = receipt_hold(receipt);
    probes->due_ns = 0;
}

void probes_deinit(struct probes *probes)
{
    set_receipt(probes, NULL);
}

static struct receipt *find_fresh(const struct recent_receipts *recent, uint64_t audience,
                                  uint64_t interval_ns)
{
    for (unsigned i = 0; i < PROBES_RECENT; i++) {
        struct receipt *receipt = recent->slots[i];
        if (receipt && receipt->audience == audience &&
            clock_now_ns() - receipt->received_ns < MAX(FRESH_NS, FRESH_INTERVALS * interval_ns))
            return receipt;
    }
    return NULL;
}

void probes_review(struct probes *probes, const struct process *process, const struct recent_receipts *recent)
{
    uint64_t audience = probes_audience(process->settings, process->modules, process->program);
    if (audience != probes->audience)
        set_receipt(probes, find_fresh(recent, audience, process->settings->interval_ns));
    probes->audience = audience;
    probes->due_ns = 0;
}

/* Receipts */

/* That of the audience, or else an empty one, or else the oldest. */
static unsigned choose_slot(const struct recent_receipts *recent, uint64_t audience)
{
    unsigned chosen = 0;
    for (unsigned i = 0; i < PROBES_RECENT; i++) {
        const struct receipt *receipt = recent->slots[i], *oldest = recent->slots[chosen];
        if (receipt && receipt->audience == audience)
            return i;
        if (oldest && (!receipt || receipt->received_ns < oldest->received_ns))
            chosen = i;
    }
    return chosen;
}

/* Takes over the caller's hold. */
static void hand_out(struct collector *collector, struct receipt *receipt)
{
    struct receipt *kept = receipt->message->n_probes ? receipt : NULL;
    for (struct report *report = collector->reports; report; report = report->next)
        if (report->probes.audience == receipt->audience)
            set_receipt(&report->probes, kept);

    unsigned slot = choose_slot(&collector->receipts, receipt->audience);
    const struct receipt *old = collector->receipts.slots[slot];
    if (kept || (old && old->audience == receipt->audience))
        receipt_release(atomic_exchange(&collector->receipts.slots[slot], receipt_hold(kept)));
    receipt_release(receipt);
}

bool probes_take_receipts(struct collector *collector)
{
    bool has_probes = false;
    for (struct receipt *receipt; (receipt = upload_queue_take_receipt(&collector->queue));) {
        has_probes |= receipt->message->n_probes > 0;
        hand_out(collector, receipt);
    }
    return has_probes;
}

void probes_inherit(struct collector *collector, struct recent_receipts *parents)
{
    for (unsigned i = 0; i < PROBES_RECENT; i++)
        if (parents->slots[i])
            hand_out(collector, atomic_exchange(&parents->slots[i], NULL));
}

void probes_forget_all(struct collector *collector)
{
    probes_take_receipts(collector);
    for (struct report *report = collector->reports; report; report = report->next)
        set_receipt(&report->probes, NULL);
    for (unsigned i = 0; i < PROBES_RECENT; i++)
        receipt_release(atomic_exchange(&collector->receipts.slots[i], NULL));
}

/* Wishes */

static size_t count_probes(const struct probes *probes)
{
    return probes->receipt ? probes->receipt->message->n_probes : 0;
}

uint64_t probes_work(struct probes *probes, struct process *process)
{
    uint64_t now_ns = clock_now_ns();
    if (now_ns < probes->due_ns)
        return probes->due_ns;
    probes->due_ns = UINT64_MAX;
    struct wish wishes[PROBE_MAX_PER_SERVICE];
    size_t count = 0;
    for (size_t i = 0; process->settings->probes != PROBES_OFF && i < count_probes(probes); i++) {
        const Ember__Probe *probe = probes->receipt->message->probes[i];
        uint64_t expiry_ns = receipt_expiry_ns(probes->receipt, probe);
        if (expiry_ns <= now_ns)
            continue;
        probes->due_ns = MIN(probes->due_ns, expiry_ns);
        wishes[count++] = (struct wish){probe->id, probe->function, (const char *const *)probe->values,
                                        probes->receipt->is_authorised ? probe->n_values : 0};
    }
    wishes_set_probes(process, wishes, count, count ? process->settings->probes : PROBES_OFF);
    return probes->due_ns;
}

/* Outcomes */

static void set_outcome(Ember__ProbeOutcome *outcome, Ember__ProbeState state, const char *detail)
{
    outcome->state = state;
    snprintf(outcome->detail, PROBE_MAX_DETAIL_BYTES + 1, "%s", detail);
}

static void note_wish(void *context, uint64_t id, enum wish_state state, const char *sentence)
{
    static const Ember__ProbeState states[] = {
        [WISH_WAITING] = STATE(WAITING),        [WISH_EXACT] = STATE(EXACT),
        [WISH_IN_BURSTS] = STATE(BURSTS),       [WISH_NO_MATCH] = STATE(NOT_FOUND),
        [WISH_REFUSED] = STATE(UNPATCHABLE),    [WISH_BAD_VALUE] = STATE(UNREADABLE),
        [WISH_NOT_ALLOWED] = STATE(NOT_ALLOWED)};
    struct process_news *news = context;
    for (size_t i = 0; i < news->message.n_outcomes; i++)
        if (news->outcomes[i].id == id)
            set_outcome(&news->outcomes[i], states[state], sentence);
}

/* By the values' text, since a process that allows no probes makes no plans. */
static const char *setting_needed(const Ember__Probe *probe)
{
    for (size_t i = 0; i < probe->n_values; i++)
        if (strpbrk(probe->values[i], ">.*[") || strstr(probe->values[i], ":str"))
            return "memory";
    return probe->n_values ? "values" : "count";
}

/* What holds unless the wishes say otherwise. */
static void explain_silence(Ember__ProbeOutcome *outcome, const Ember__Probe *probe,
                            const struct process *process)
{
    if (!process->view.shared)
        return set_outcome(outcome, STATE(UNPATCHABLE),
                           "the process has no agent in it, and is only sampled from outside");
    if (process->settings->probes != PROBES_OFF && !process->governor)
        return set_outcome(outcome, STATE(UNPATCHABLE), "the agent in this process cannot patch code");
    if (process->settings->probes != PROBES_OFF)
        return set_outcome(outcome, STATE(UNPATCHABLE),
                           "the agent has no room for more functions and values");
    outcome->state = STATE(NOT_ALLOWED);
    snprintf(outcome->detail, PROBE_MAX_DETAIL_BYTES + 1,
             "EMBERLINE_PROBES is off, as it is by default; start or attach with EMBERLINE_PROBES=%s",
             setting_needed(probe));
}

static void explain_withheld_values(Ember__ProbeOutcome *outcome, const struct receipt *receipt)
{
    if (outcome->state == STATE(EXACT) || outcome->state == STATE(BURSTS))
        set_outcome(outcome, STATE(NOT_ALLOWED),
                    receipt->message->has_tokens
                        ? "calls are counted, but values are read only if the agent has an EMBERLINE_TOKEN"
                        : "calls are counted, but values are read only for a server that has --tokens");
}

static void add_outcomes(struct process_news *news, const struct receipt *receipt, struct process *process)
{
    Ember__Probe **probes = receipt->message->probes;
    news->message.n_outcomes = receipt->message->n_probes;
    for (size_t i = 0; i < news->message.n_outcomes; i++) {
        Ember__ProbeOutcome *outcome = news->pointers[i] = &news->outcomes[i];
        ember__probe_outcome__init(outcome);
        outcome->id = probes[i]->id;
        outcome->detail = news->details[i];
        if (receipt_expiry_ns(receipt, probes[i]) > clock_now_ns())
            explain_silence(outcome, probes[i], process);
        else /* The server may have renewed it. */
            set_outcome(outcome, STATE(WAITING), "");
    }
    wishes_each_outcome(process, note_wish, news);
    for (size_t i = 0; i < news->message.n_outcomes; i++)
        if (probes[i]->n_values && !receipt->is_authorised)
            explain_withheld_values(&news->outcomes[i], receipt);
}

static void set_revision(struct probes *probes, Ember__Process *message)
{
    uint64_t digest = hash_text(message->program, probes->audience + message->has_ended);
    for (size_t i = 0; i < message->n_outcomes; i++)
        digest = hash_text(message->outcomes[i]->detail,
                           digest ^ (message->outcomes[i]->id + message->outcomes[i]->state));
    if (digest != probes->digest)
        probes->revision = MAX(probes->revision + 1, clock_read_ns(CLOCK_REALTIME) / MILLISECOND_NS);
    probes->digest = digest;
    message->revision = probes->revision;
}

struct process_news *probes_describe(struct probes *probes, struct process *process, bool has_ended)
{
    struct process_news *news = malloc(sizeof *news + count_probes(probes) * sizeof *news->details);
    if (!news)
        return NULL;
    Ember__Process *message = &news->message;
    ember__process__init(message);
    message->pid = (uint32_t)process->tasks.pid;
    message->program = memcpy(news->program, process->name, sizeof news->program);
    message->has_ended = has_ended;
    message->outcomes = news->pointers;
    probes_work(probes, process);
    if (probes->receipt)
        add_outcomes(news, probes->receipt, process);
    set_revision(probes, message);
    return news;
}
