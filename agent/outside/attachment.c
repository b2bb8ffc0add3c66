#include "outside/attachment.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "collect/governor.h"
#include "collect/near_names.h"
#include "outside/attach/refusal.h"
#include "outside/withdrawal.h"
#include "sources/cpu/cpu_timer.h"

/* Nothing else is collected while the injector searches, so only the first visit may take long. */
#define FIRST_PATIENCE_NS SECOND_NS
#define PATIENCE_NS (50 * MILLISECOND_NS)
/* A descendant is left alone while it is idle, and while it is new: it may be about to end, exec or confine
 * itself. */
#define BUSY_FROM_NS MILLISECOND_NS
#define SETTLED_FROM_NS SECOND_NS
#define SHORTEST_GAP_NS (5 * MILLISECOND_NS)
#define LONGEST_GAP_NS (250 * MILLISECOND_NS)
/* The gap after a visit that has not helped doubles this many times. */
#define MOST_DOUBLINGS 7
#define NEVER UINT64_MAX

static double in_ms(uint64_t ns)
{
    return (double)ns / (double)MILLISECOND_NS;
}

/* Samples with kernel frames would take the place of theirs. */
static bool wants_recorders(const struct attachment *attachment)
{
    return attachment->visitor.family->sampler.hook.expects_recorders;
}

static void put_off(struct visits *visits)
{
    visits->due_ns = clock_now_ns() + (LONGEST_GAP_NS << MIN(visits->fruitless, MOST_DOUBLINGS));
    visits->fruitless++;
}

static void tell_of_visit(struct attachment *attachment, const struct member *member,
                          const struct outcome *outcome, bool has_recorder)
{
    const char *name = member->report->process->name;
    bool is_first = member->pid == attachment->pid, is_final = outcome->status != INJECT_LATER;
    if (has_recorder && is_first)
        launcher_remark("attached to %s, process %d; one thread paused for %.2f ms", name, member->pid,
                        in_ms(outcome->pause_ns));
    else if (has_recorder)
        attachment->recorded_descendants++;
    else if (is_first ? is_final || !member->visits.fruitless
                      : is_final && !attachment->has_explained_descendant)
        launcher_remark("sampling %s, process %d, from outside%s, since %s", name, member->pid,
                        is_final ? "" : " for now", outcome->reason);
    attachment->has_explained_descendant |= !has_recorder && !is_first && is_final;
}

static void offer_recorder(struct attachment *attachment, struct member *member, uint64_t patience_ns)
{
    struct outcome outcome;
    bool has_recorder = visit_to_record(&attachment->visitor, member, patience_ns, &outcome);
    while (has_recorder && governor_pin_now(member->report->process->governor) &&
           visit_to_ask(&attachment->visitor, member->pid, LEASE_DO_CHORES, patience_ns))
        continue;
    if (outcome.status != INJECT_GONE)
        tell_of_visit(attachment, member, &outcome, has_recorder);
    if (has_recorder)
        member->visits = (struct visits){.cpu_ns = process_cpu_ns(member->report->process)};
    else if (outcome.status == INJECT_LATER)
        put_off(&member->visits);
    else
        member->visits.due_ns = NEVER;
}

/* A process that was there before us has been running its program since it started, for all that we know. */
static uint64_t settled_ns(const struct family *family, const struct member *member)
{
    struct process_status status;
    uint64_t start_ns = member->report->process->start_ns;
    if (start_ns <= family->start_ns && processes_read_status(member->pid, &status))
        start_ns = status.start_ns;
    return start_ns + SETTLED_FROM_NS;
}

static void consider_recorder(struct attachment *attachment, struct member *member)
{
    const struct process *process = member->report->process;
    uint64_t cpu_ns = process_cpu_ns(process);
    if (!member->visits.cpu_ns) {
        member->visits.cpu_ns = MAX(process->start_cpu_ns, 1);
        member->visits.due_ns = settled_ns(attachment->visitor.family, member);
    }
    if (clock_now_ns() >= member->visits.due_ns && cpu_ns >= member->visits.cpu_ns + BUSY_FROM_NS) {
        member->visits.cpu_ns = cpu_ns;
        offer_recorder(attachment, member, PATIENCE_NS);
    }
}

/* A process that runs and takes no samples needs a visit. A thread gets its timer only when another takes a
 * sample, and glibc may have taken the signal back. */
static void consider_chores(struct attachment *attachment, struct member *member)
{
    const struct process *process = member->report->process;
    struct visits *visits = &member->visits;
    uint64_t cpu_ns = process_cpu_ns(process);
    uint32_t samples = LOAD_RELAXED(process->view.shared->lease_checks);
    if (LOAD_RELAXED(process->view.shared->has_unknown_filter)) {
        visits->due_ns = NEVER;
    } else if (samples != visits->samples) {
        *visits = (struct visits){.cpu_ns = cpu_ns, .samples = samples};
    } else if (cpu_ns > visits->cpu_ns + cpu_timer_longest_gap_ns(process->settings->period_ns)) {
        if (!visits->fruitless || LOAD_RELAXED(process->view.shared->chores) & CHORE_ADOPT)
            visit_to_ask(&attachment->visitor, member->pid, LEASE_DO_CHORES, PATIENCE_NS);
        visits->cpu_ns = cpu_ns;
        put_off(visits);
    }
}

/* If it has only run out, as while we were stopped, the process is watched anew and so gets another. */
static void lose_lease(struct attachment *attachment, struct member *member, bool is_taken)
{
    member_end_report(member, attachment->visitor.family->collector, false, 0);
    member->waits_until_ns = is_taken ? NEVER : 0;
    if (is_taken && member->pid == attachment->pid)
        launcher_remark("another \"emberline attach\" has taken over process %d", member->pid);
}

static void look_after(struct attachment *attachment, struct member *member)
{
    const struct process *process = member->report->process;
    uint32_t lease = process->view.shared ? LOAD_RELAXED(process->view.shared->lease) : LEASE_HELD;
    if (lease != LEASE_HELD)
        return lose_lease(attachment, member, lease == LEASE_TAKEN);
    uint64_t now_ns = clock_now_ns();
    if (now_ns < member->visits.due_ns)
        return;
    (process->view.shared ? consider_chores : consider_recorder)(attachment, member);
    uint64_t gap_ns =
        MIN(MAX((now_ns - MIN(now_ns, process->start_ns)) / 8, SHORTEST_GAP_NS), LONGEST_GAP_NS);
    member->visits.due_ns = MAX(member->visits.due_ns, now_ns + gap_ns);
}

/* Visits stop after a while, so that the leases of those who have one are renewed in between. */
uint64_t attachment_work(struct attachment *attachment)
{
    if (!attachment->pid)
        return NEVER;
    const struct member *first = NULL;
    uint64_t end_ns = clock_now_ns() + PATIENCE_NS;
    for (struct member *member = attachment->visitor.family->members; member; member = member->next) {
        if (wants_recorders(attachment) && member->report && !member->report->process->end_ns &&
            clock_now_ns() < end_ns)
            look_after(attachment, member);
        first = member->pid == attachment->pid ? member : first;
    }
    if (!first)
        launcher_remark("process %d has ended", attachment->pid);
    if (!first || first->waits_until_ns == NEVER || clock_now_ns() >= attachment->end_ns)
        attachment_end(attachment);
    return attachment->pid ? attachment->end_ns : 0;
}

void attachment_end(struct attachment *attachment)
{
    if (!attachment->pid)
        return;
    struct family *family = attachment->visitor.family;
    struct table patched = TABLE_OF(uint64_t);
    for (struct member *member = family->members; member; member = member->next) {
        struct shared *shared = member->report ? member->report->process->view.shared : NULL;
        if (!shared)
            continue;
        filter_watch_look_now(&member->filters, member->report->process);
        atomic_compare_exchange_strong(&shared->lease, &(uint32_t){LEASE_HELD}, LEASE_GIVEN_UP);
        if (member->report->process->governor && !member->report->process->end_ns)
            table_add(&patched, (uint64_t)member->pid);
    }
    family_end_all(family);
    TABLE_EACH (uint64_t, pid, &patched)
        withdrawal_make(&attachment->visitor, (pid_t)*pid);
    table_deinit(&patched);
    unsigned count = attachment->recorded_descendants;
    if (count)
        launcher_remark("also attached to %u descendant%s; no thread paused for more than %.2f ms", count,
                        count == 1 ? "" : "s", in_ms(attachment->visitor.longest_pause_ns));
    attachment->pid = 0;
}

/* Without the right to read its memory, not even a sample from outside is to be had. */
static bool may_be_profiled(const struct launch_news *news, struct outcome *out)
{
    struct target target;
    if (!target_open(&target, news->pid))
        return outcome_fail(out, INJECT_GONE, "it does not exist");
    bool is_readable = target_refresh(&target);
    if (!is_readable && errno == EPERM)
        refusal_explain(&target, news->pid, out);
    else if (!is_readable)
        outcome_fail(out, INJECT_GONE, "it has ended, or is part of the kernel");
    target_close(&target);
    return is_readable &&
           (news->attach.has_own_service || processes_find_agent(news->pid, LEASE_SECRET) != SIGN_ANOTHER ||
            outcome_fail(out, INJECT_UNSUITABLE,
                         "it is being profiled already, by its own agent or \"emberline run\". For a second "
                         "profile, name another --service"));
}

bool attachment_begin(struct attachment *attachment, struct family *family, const struct launch_news *news)
{
    struct outcome outcome;
    family->secret = LEASE_SECRET;
    family->watches_outsiders = news->attach.has_own_service;
    family->leaves_out_children = news->attach.leaves_out_children;
    struct member *first = NULL;
    if (!visitor_open(&attachment->visitor, family))
        outcome_fail(&outcome, INJECT_UNSUITABLE, "its recorder is not installed beside emberline-collector");
    else if (may_be_profiled(news, &outcome) &&
             !(first = family_open_running(family, news->pid, news->launcher, news->wants_kernel)))
        outcome_fail(&outcome, INJECT_GONE, "it has ended");
    if (!first) {
        launcher_remark("cannot attach to process %d: %s", news->pid, outcome.reason);
        return false;
    }
    attachment->pid = news->pid;
    if (wants_recorders(attachment))
        offer_recorder(attachment, first, FIRST_PATIENCE_NS);
    else
        launcher_remark("sampling %s, process %d, from outside, with kernel frames",
                        first->report->process->name, first->pid);
    if (settings_may_plan(first->report->process->settings) && !first->report->process->view.shared)
        launcher_remark("its calls cannot be counted from outside");
    else
        near_names_warn(false);
    uint64_t duration_ms = news->attach.duration_ms, now_ns = clock_now_ns();
    attachment->end_ns = duration_ms && duration_ms < (NEVER - now_ns) / MILLISECOND_NS
                             ? now_ns + duration_ms * MILLISECOND_NS
                             : NEVER;
    return true;
}
