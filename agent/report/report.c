#include "report/report.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/warning.h"
#include "collect/governor.h"
#include "collect/near_names.h"
#include "report/collector.h"
#include "report/upload.h"
#include "sources/heap/live_blocks.h"

/* However long the interval, full tries are renewed, and 32-bit counters emptied, this often. */
#define LONGEST_HARVEST_PERIOD_NS (10 * SECOND_NS)
#define HEARTBEAT_NS (100 * MILLISECOND_NS)
/* Upkeep looks at each process and thread, so it is rarer when the collector has many. Nothing wakes for it.
 */
#define UPKEEP_PER_THREAD_NS (MILLISECOND_NS / 10)
#define UPKEEP_PERIOD_NS (10 * MILLISECOND_NS)

/* Until then, a pinned function may well be in a library or a child that is yet to come. */
#define LATEST_MATCH_NS (5 * SECOND_NS)

#define RECENT_CPU_NS (2.0 * SECOND_NS)

/* No child of fork uses less than 10 microseconds of CPU time. */
#define MOST_BRIEF_WALL_PER_CPU (BRIEF_CHILD_NS / 10000)

static bool leads_run(const struct process *process)
{
    return process->settings->run.leader == process->tasks.pid;
}

static struct batch *create_batch(struct report *report)
{
    return batch_create(&report->collector->modules, settings_batch_bytes(report->process->settings));
}

static void show_batch(struct report *report)
{
    struct process *process = report->process;
    process->batch = report->state == WANT_RECORDING ? report->batch : NULL;
    report->batch->limit_bytes = settings_batch_bytes(process->settings);
    live_allocations_find_table(report->batch, &process->view);
}

static enum wanted first_state(const struct process *process)
{
    uint32_t state =
        process->view.shared ? LOAD_RELAXED(process->view.shared->requests.followed) : WANT_RECORDING;
    return MIN(state, WANT_STOP);
}

void report_meet_recorder(struct report *report)
{
    struct process *process = report->process;
    process_follow_images(process);
    process->governor = governor_create(process);
    probes_review(&report->probes, process, &report->collector->receipts);
    report->flush = process->view.shared ? atomic_load(&process->view.shared->requests.flushes.answered) : 0;
}

struct report *report_create(struct collector *collector, struct process *process)
{
    struct report *report = malloc(sizeof *report);
    if (!report)
        return NULL;
    *report = (struct report){
        .collector = collector,
        .process = process,
        .state = first_state(process),
        .harvester = {process, &collector->wall, process->start_ns, process->start_cpu_ns},
        .interval_start_ns = process->start_ns,
        .brief_ns = process->start_ns,
    };
    report_meet_recorder(report);
    bool has_heap = process->view.shared && LOAD_RELAXED(process->view.shared->heap);
    report->batch = leads_run(process) || has_heap ? NULL : held_take(collector, process);
    if (!report->batch && !(report->batch = create_batch(report))) {
        probes_deinit(&report->probes);
        governor_destroy(process->governor);
        free(report);
        return NULL;
    }
    show_batch(report);
    return report;
}

void report_destroy(struct report *report)
{
    harvest_release_threads(&report->harvester);
    probes_deinit(&report->probes);
    governor_destroy(report->process->governor);
    process_destroy(report->process);
    batch_destroy(report->batch);
    free(report);
}

void report_add_exec_time(struct report *report, uint64_t cpu_ns)
{
    struct process *process = report->process;
    report->collector->hosts_cpu_ns += cpu_ns;
    if (process->batch && cpu_ns)
        batch_cell(process->batch, harvest_series(process->batch, process->name, process->name), PATH_EXEC)
            ->metrics[METRIC_CPU] += cpu_ns;
}

static void take_own_time(struct report *report)
{
    struct collector *collector = report->collector;
    struct batch *batch = report->process->batch;
    uint64_t own_ns = clock_advance(&collector->own_cpu_ns, collector->read_own_cpu_ns());
    collector->recent_own_ns += (double)own_ns;
    if (report->process->tasks.is_self)
        report->harvester.accounted_cpu_ns += own_ns;
    if (batch)
        batch_cell(batch, batch_series(batch, AGENT_SERIES_NAME), PATH_AGENT)->metrics[METRIC_CPU] += own_ns;
}

static void warn_of_trouble(const struct process *process)
{
    if (process->view.trouble == VIEW_TOO_LARGE)
        warning_post(WARNING_CORRUPT,
                     "the agent in %s has more to report than the collector allows, so its profile is "
                     "incomplete. To allow more, raise EMBERLINE_MEMORY for \"emberline\" itself",
                     process->name);
    else if (process->view.trouble)
        warning_post(WARNING_CORRUPT, "%s has overwritten its agent's memory, so its profile may be wrong",
                     process->name);
}

static void add_hosts_time(struct report *report, uint64_t cpu_ns)
{
    struct collector *collector = report->collector;
    collector->hosts_cpu_ns += cpu_ns;
    collector->recent_hosts_ns += (double)cpu_ns;
    report->process->collectors_share = collector->recent_own_ns / MAX(collector->recent_hosts_ns, 1);
    if (collector->recent_hosts_ns > RECENT_CPU_NS) {
        collector->recent_own_ns /= 2;
        collector->recent_hosts_ns /= 2;
    }
}

static void harvest(struct report *report, bool is_last)
{
    struct harvester *harvester = &report->harvester;
    uint64_t start_ns = harvester->harvested_ns;
    show_batch(report);
    take_own_time(report);
    uint64_t elapsed_ns = harvest_all(harvester, is_last);
    warn_of_trouble(report->process);
    add_hosts_time(report, clock_advance(&report->process->start_cpu_ns, harvester->accounted_cpu_ns));
    if (report->process->batch)
        upload_add_span(report->batch, start_ns, elapsed_ns);
}

void report_harvest(struct report *report)
{
    harvest(report, false);
    batch_attribute_time(report->batch);
}

enum sequel {
    MORE_TO_COME,
    PROCESS_ENDS,
    RUN_ENDS, /* too, if the process leads it */
};

/* If memory is short, it goes out with a later interval. */
static bool queue_batch(struct report *report, enum sequel sequel)
{
    struct process *process = report->process;
    struct batch *batch = report->batch, *next = batch->duration_ns ? create_batch(report) : NULL;
    bool ends_run = sequel == RUN_ENDS;
    batch->health.begins_run = leads_run(process) && !report->has_queued;
    batch->health.ends_run = leads_run(process) && ends_run;
    bool is_last = process->tasks.is_self && ends_run;
    if (leads_run(process) && (is_last || clock_now_ns() - process->start_ns >= LATEST_MATCH_NS))
        near_names_warn(is_last);
    label_texts_follow(&process->labels, &process->view);
    probes_review(&report->probes, process, &report->collector->receipts);
    struct process_news *news =
        next ? probes_describe(&report->probes, process, sequel != MORE_TO_COME) : NULL;
    struct origin origin = {process->settings, &process->labels, process->program,
                            news ? &news->message : NULL};
    bool is_queued = next && upload_queue_batch(report->collector, batch, &origin, process);
    free(news);
    if (!is_queued) {
        batch_destroy(next);
        return !batch->duration_ns;
    }
    live_allocations_hand_over(batch, next);
    batch_destroy(batch);
    report->batch = next;
    report->merged_intervals = 0;
    report->has_queued = true;
    show_batch(report);
    return true;
}

/* They had no sample, so their time is divided like that of their siblings that had one. */
static void take_brief_children(struct report *report)
{
    struct process *process = report->process;
    struct brief_children *children = process->view.brief_children;
    if (!children || !LOAD_RELAXED(process->view.shared->has_forked) || !LOAD_RELAXED(children->wall_ns))
        return;
    struct batch *batch = held_take(report->collector, process);
    if (!batch && !(batch = create_batch(report)))
        return;
    uint64_t cpu_ns = READ_AND_ZERO(children->cpu_ns), wall_ns = READ_AND_ZERO(children->wall_ns);
    cpu_ns = MIN(cpu_ns, process_most_cpu_ns(process, report->brief_ns));
    wall_ns = MIN(wall_ns, process_most_cpu_ns(process, report->brief_ns) * MOST_BRIEF_WALL_PER_CPU);
    uint64_t start_ns = report->brief_ns, elapsed_ns = clock_advance(&report->brief_ns, clock_now_ns());
    uint32_t series = harvest_series(batch, process->name, process->name);
    report->collector->hosts_cpu_ns += cpu_ns;
    batch_add_unsampled_thread(batch, series, cpu_ns, wall_ns);
    batch->has_counts |= LOAD_RELAXED(process->view.shared->is_instrumented);
    upload_add_span(batch, start_ns + elapsed_ns - MIN(wall_ns, elapsed_ns), MIN(wall_ns, elapsed_ns));
    if (!held_put(report->collector, process, NULL, batch))
        batch_destroy(batch);
}

bool report_finish(struct report *report, bool ends_run, uint64_t least_cpu_ns)
{
    struct collector *collector = report->collector;
    struct process *process = report->process;
    if (report->state == WANT_RELEASE)
        return true;
    view_begin_turn(&process->view);
    harvest(report, true);
    take_brief_children(report);
    uint64_t missing_ns = clock_advance(&collector->hosts_cpu_ns, least_cpu_ns);
    if (process->batch)
        batch_cell(report->batch, SERIES_OTHER, PATH_UNSAMPLED)->metrics[METRIC_CPU] += missing_ns;
    if (!report->has_queued && !leads_run(process) && held_can_take(process, report->batch) &&
        held_put(collector, process, &report->probes, report->batch)) {
        report->batch = NULL;
        return true;
    }
    bool is_queued = queue_batch(report, ends_run ? RUN_ENDS : PROCESS_ENDS);
    if (!is_queued)
        warning_post(WARNING_UNDELIVERED, "the last interval could not be delivered: out of memory");
    return is_queued;
}

static uint64_t harvest_due_ns(const struct report *report)
{
    return MIN(report->interval_start_ns + report->process->settings->interval_ns,
               report->harvester.harvested_ns + LONGEST_HARVEST_PERIOD_NS);
}

static void harvest_on_schedule(struct report *report)
{
    uint64_t interval_ns = report->process->settings->interval_ns;
    report_harvest(report);
    if (report->batch->has_counts)
        process_ask(report->process, CHORE_RENEW);
    uint64_t elapsed_ns = report->harvester.harvested_ns - report->interval_start_ns;
    if (elapsed_ns < interval_ns)
        return;

    report->interval_start_ns = report->harvester.harvested_ns - elapsed_ns % interval_ns;
    unsigned wanted = upload_queue_intervals_per_upload(&report->collector->queue, report->collector->config);
    if (++report->merged_intervals >= wanted && wanted)
        queue_batch(report, MORE_TO_COME);
}

static void do_upkeep(struct report *report)
{
    struct process *process = report->process;
    const struct shared *shared = process->view.shared;
    report->upkeep_due_ns =
        clock_now_ns() + UPKEEP_PERIOD_NS + report->collector->wall.count * UPKEEP_PER_THREAD_NS;
    show_batch(report);
    process_follow_images(process);
    threads_discover(process);
    if (process->has_gone_threads || (shared && LOAD_RELAXED(shared->needs_sweep)))
        harvest_finished(&report->harvester);
    take_brief_children(report);
    /* In case the host's dlclose is not the agent's. */
    if (shared && LOAD_RELAXED(shared->has_counts))
        process_ask(process, CHORE_UNLOADED);
}

uint64_t report_work(struct report *report)
{
    struct process *process = report->process;
    if (report->state == WANT_RELEASE || process->end_ns)
        return UINT64_MAX;
    view_begin_turn(&process->view);
    if (process->view.shared)
        STORE_RELAXED(process->view.shared->heartbeat, (uint32_t)(clock_now_ns() / HEARTBEAT_NS));
    threads_follow_recorder(process);
    if (clock_now_ns() >= report->upkeep_due_ns)
        do_upkeep(report);
    wall_add_threads(&report->collector->wall, process);
    uint64_t probes_due_ns = probes_work(&report->probes, process);
    uint64_t governor_due_ns = process->batch ? governor_run(process->governor) : UINT64_MAX;
    if (clock_now_ns() >= harvest_due_ns(report))
        harvest_on_schedule(report);
    return MIN(MIN(probes_due_ns, governor_due_ns), harvest_due_ns(report));
}

static void answer(struct report *report, struct tickets *tickets, uint32_t ticket)
{
    if (LOAD_RELAXED(tickets->answered) != ticket) {
        atomic_store(&tickets->answered, ticket);
        event_post(&report->process->view.shared->requests.answers);
    }
}

/* What a process has recorded before its first upload is left for it to send itself. */
static void release(struct report *report)
{
    if (report->has_queued) {
        harvest(report, true);
        queue_batch(report, MORE_TO_COME);
    }
    report->process->end_ns = clock_now_ns();
    harvest_release_threads(&report->harvester);
}

static void change_state(struct report *report, enum wanted wanted)
{
    if (wanted == WANT_RELEASE) {
        release(report);
    } else {
        harvest(report, wanted != WANT_RECORDING);
        batch_attribute_time(report->batch);
    }
    if (wanted == WANT_STOP) {
        queue_batch(report, RUN_ENDS);
        report->has_queued = false;
    }
    report->state = wanted;
    if (wanted != WANT_RELEASE)
        STORE_RELAXED(report->process->view.shared->requests.followed, wanted);
    show_batch(report);
    collector_restart(report->collector);
    governor_begin(report->process->governor);
}

void report_follow_changes(struct report *report, uint32_t ticket)
{
    if (report->state == WANT_RELEASE)
        return;
    if (process_follow_settings(report->process))
        probes_review(&report->probes, report->process, &report->collector->receipts);
    uint32_t wanted = atomic_load(&report->process->view.shared->requests.wanted);
    if (wanted != report->state && wanted <= WANT_RELEASE)
        change_state(report, wanted);
    if (report->state == WANT_RECORDING)
        governor_answer_host(report->process->governor);
    answer(report, &report->process->view.shared->requests.changes, ticket);
}

bool report_is_asked_to_flush(const struct report *report)
{
    const struct shared *shared = report->process->view.shared;
    return shared && report->state != WANT_RELEASE &&
           atomic_load(&shared->requests.flushes.asked) != report->flush;
}

void report_begin_flush(struct report *report, bool is_urgent)
{
    const struct shared *shared = report->process->view.shared;
    bool is_last = LOAD_ACQUIRE(shared->departure) == DEPARTURE_EXIT;
    report->flush = atomic_load(&shared->requests.flushes.asked);
    report_harvest(report);
    if (is_urgent || is_last ||
        upload_queue_intervals_per_upload(&report->collector->queue, report->collector->config))
        queue_batch(report, is_last ? RUN_ENDS : MORE_TO_COME);
    report->flush_mark = report->collector->queue.added;
    report->flush_is_queued = !report->batch->duration_ns;
}

void report_give_up_flush(struct report *report)
{
    answer(report, &report->process->view.shared->requests.flushes, report->flush);
}

void report_end_flush(struct report *report)
{
    const struct upload_queue *queue = &report->collector->queue;
    struct shared *shared = report->process->view.shared;
    if (!shared || report->state == WANT_RELEASE ||
        LOAD_RELAXED(shared->requests.flushes.answered) == report->flush)
        return;
    bool is_waiting = upload_queue_holds(queue, report->flush_mark);
    if (is_waiting && !queue->failures)
        return;
    if (!is_waiting && report->flush_is_queued && !queue->refused)
        atomic_store(&shared->requests.delivered_flush, report->flush);
    report_give_up_flush(report);
}
