#include "report/collector.h"

#include "base/clock.h"
#include "base/warning.h"

#define REPORTS_EACH(report, collector)                                                                      \
    for (struct report * (report) = (collector)->reports; (report); (report) = (report)->next)

void collector_deinit(struct collector *collector)
{
    probes_forget_all(collector);
    upload_queue_deinit(&collector->queue);
    wall_deinit(&collector->wall);
    modules_deinit(&collector->modules);
}

struct report *collector_add(struct collector *collector, struct process *process)
{
    struct report *report = report_create(collector, process);
    if (!report) {
        process_destroy(process);
        return NULL;
    }
    report->next = collector->reports;
    collector->reports = report;
    /* With nothing to watch, rounds have been a second long. */
    if (!report->next)
        collector_restart(collector);
    return report;
}

bool collector_end(struct collector *collector, struct report *report, bool ends_run, uint64_t least_cpu_ns)
{
    struct report **link = &collector->reports;
    while (*link != report)
        link = &(*link)->next;
    *link = report->next;
    bool is_kept = report_finish(report, ends_run, least_cpu_ns);
    report_destroy(report);
    return is_kept;
}

static struct wall_pace pace_of(const struct collector *collector)
{
    struct wall_pace pace = {SECOND_NS, 10 * SECOND_NS};
    REPORTS_EACH(report, collector)
    {
        pace.period_ns = MIN(pace.period_ns, report->process->settings->period_ns);
        pace.interval_ns = MIN(pace.interval_ns, report->process->settings->interval_ns);
    }
    return pace;
}

void collector_restart(struct collector *collector)
{
    wall_restart(&collector->wall, pace_of(collector));
}

uint64_t collector_work(struct collector *collector)
{
    uint64_t due_ns = UINT64_MAX;
    REPORTS_EACH(report, collector)
    {
        uint64_t own_due_ns = report_work(report);
        due_ns = MIN(due_ns, own_due_ns);
    }
    uint64_t wall_due_ns = wall_poll(&collector->wall, pace_of(collector));
    held_queue_due(collector, clock_now_ns());

    uint64_t queue_due_ns = upload_queue_work(&collector->queue, collector->config);
    if (probes_take_receipts(collector))
        due_ns = 0;
    if (collector->queue.needs_attention)
        warning_post(WARNING_BACKLOG, "uploads are waiting, and will be retried: %s",
                     collector->queue.reason);
    REPORTS_EACH(report, collector)
    report_end_flush(report);
    return MIN(due_ns, MIN(wall_due_ns, queue_due_ns));
}
