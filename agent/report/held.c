#include "report/held.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/warning.h"
#include "report/collector.h"
#include "report/upload.h"

#define LONGEST_WAIT_NS (500 * MILLISECOND_NS)

struct held_batch {
    struct held_batch *next;
    struct batch *batch;
    uint32_t program;
    uint64_t due_ns;
    struct process_news *news;                 /* or NULL */
    _Alignas(struct settings) char settings[]; /* as far as they are in use */
};

bool held_can_take(const struct process *process, const struct batch *batch)
{
    const struct shared *shared = process->view.shared;
    uint64_t age_ns = batch->duration_ns ? clock_read_ns(CLOCK_REALTIME) - batch->start_unix_ns : 0;
    return !process->tasks.is_self && !batch->has_targets && !batch->live_table &&
           !(shared && LOAD_RELAXED(shared->labels)) && age_ns < process->settings->interval_ns;
}

bool held_put(struct collector *collector, struct process *process, struct probes *probes,
              struct batch *batch)
{
    struct held_batch *held = malloc(sizeof *held + settings_bytes(process->settings));
    if (!held)
        return false;
    *held = (struct held_batch){collector->held, batch, process->program,
                                clock_now_ns() + MIN(LONGEST_WAIT_NS, process->settings->interval_ns),
                                probes ? probes_describe(probes, process, true) : NULL};
    if (held->news)
        held->news->message.pid = 0;
    memcpy(held->settings, process->settings, settings_bytes(process->settings));
    collector->held = held;
    return true;
}

static const struct settings *settings_of(const struct held_batch *held)
{
    return (const struct settings *)held->settings;
}

static struct batch *take_out(struct held_batch **link)
{
    struct held_batch *held = *link;
    struct batch *batch = held->batch;
    *link = held->next;
    free(held->news);
    free(held);
    return batch;
}

struct batch *held_take(struct collector *collector, const struct process *process)
{
    size_t bytes = settings_bytes(process->settings);
    for (struct held_batch **link = &collector->held, *held; (held = *link); link = &held->next)
        if (held->program == process->program && settings_bytes(settings_of(held)) == bytes &&
            memcmp(held->settings, process->settings, bytes) == 0)
            return take_out(link);
    return NULL;
}

void held_queue_due(struct collector *collector, uint64_t now_ns)
{
    for (struct held_batch **link = &collector->held, *held; (held = *link);) {
        if (now_ns < held->due_ns) {
            link = &held->next;
            continue;
        }
        struct origin origin = {settings_of(held), &(struct label_texts){0}, held->program,
                                held->news ? &held->news->message : NULL};
        if (held->batch->duration_ns && !upload_queue_batch(collector, held->batch, &origin, NULL))
            warning_post(WARNING_UNDELIVERED, "the profile of some processes was lost: out of memory");
        batch_destroy(take_out(link));
    }
}

void held_each_batch(const struct collector *collector, void (*visit)(const struct batch *batch))
{
    for (const struct held_batch *held = collector->held; held; held = held->next)
        visit(held->batch);
}
