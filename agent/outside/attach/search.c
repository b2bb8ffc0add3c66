#include "outside/attach/search.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "outside/attach/confinement.h"
#include "outside/attach/refusal.h"

#define NAP_NS (MILLISECOND_NS / 5)
#define LOADER_GAP_NS (10 * MILLISECOND_NS)
#define SURVEY_LIFE_NS (50 * MILLISECOND_NS)
/* A thread that runs may be in the middle of a long write, which a stop would cut short. So we first look
 * this many times for it to sleep. */
#define LOOKS_BEFORE_RUNNING 10
/* While some thread runs, it gets this many looks before a timeout is made to start over. */
#define LOOKS_BEFORE_TIMED 40
#define MOST_REJECTS 64

struct search {
    struct target *target;
    const struct errand *errand;
    struct outcome *out;
    uint64_t deadline_ns;
    struct survey *survey;
    bool is_over;
    uint64_t loader_busy_ns; /* when the stub last found it so, or 0 */
    unsigned looks;

    /* Of the present look. */
    enum wait_kind worst_wait;
    bool has_running_thread, has_timed_wait;

    /* Sleeps that have been found unsafe, and are not disturbed again. */
    struct sleep rejects[MOST_REJECTS];
    size_t reject_count;
};

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

static bool is_rejected(const struct search *search, const struct sleep *sleep)
{
    for (size_t i = 0; i < MIN(search->reject_count, MOST_REJECTS); i++)
        if (search->rejects[i].sp == sleep->sp && search->rejects[i].pc == sleep->pc)
            return true;
    return false;
}

/* A loader that never seems free may yet hand its lock to a thread that waits for it. */
static bool should_wait_for_loader(const struct search *search, bool is_timed)
{
    return search->loader_busy_ns && (is_timed || clock_now_ns() < search->loader_busy_ns + LOADER_GAP_NS) &&
           survey_loader_is_busy(search->survey);
}

/* Only a timeout suffers from being stopped again and again. */
static void try_thread(struct search *search, pid_t tid, const struct sleep *seen)
{
    bool is_timed = seen && wait_kind_of(&seen->call) == WAIT_TIMED;
    if (should_wait_for_loader(search, is_timed))
        return;
    enum loan_end end = loan_try(search->survey, search->errand, tid, seen, search->out);
    search->is_over = end == LOAN_OVER;
    if (end == LOAN_LOADER_BUSY)
        search->loader_busy_ns = clock_now_ns();
    if (end == LOAN_UNSAFE_SLEEP && is_timed)
        search->rejects[search->reject_count++ % MOST_REJECTS] = *seen;
}

static bool look_at_thread(void *context, pid_t tid)
{
    struct search *search = context;
    char text[256];
    struct sleep sleep;
    if ((search->errand->injection->needs_first_thread && tid != search->target->pid) ||
        target_read_file(search->target, tid, "syscall", text, sizeof text) <= 0)
        return true;
    if (sleep_parse(text, &sleep)) {
        enum wait_kind kind = wait_kind_of(&sleep.call);
        search->has_timed_wait |= kind == WAIT_TIMED;
        if (kind == search->worst_wait && !is_rejected(search, &sleep))
            try_thread(search, tid, &sleep);
    } else {
        search->has_running_thread = true;
        if (search->worst_wait == WAIT_EXACT && search->looks >= LOOKS_BEFORE_RUNNING)
            try_thread(search, tid, NULL);
    }
    return !search->is_over && clock_now_ns() < search->deadline_ns;
}

static void look(struct search *search)
{
    search->has_running_thread = search->has_timed_wait = false;
    search->worst_wait = WAIT_EXACT;
    target_each_thread(search->target, look_at_thread, search);
    if (!search->is_over && search->has_timed_wait &&
        (!search->has_running_thread || search->looks >= LOOKS_BEFORE_TIMED)) {
        search->worst_wait = WAIT_TIMED;
        target_each_thread(search->target, look_at_thread, search);
    }
    search->looks++;
}

static bool is_free_to_run(const struct target *target, struct outcome *out)
{
    struct status status;
    if (!target_status(target, target->witness, &status))
        return true;
    if (status_number(&status, "TracerPid", 10))
        return refusal_explain(target, target->witness, out);
    if (*status_text(&status, "State") == 'T')
        return outcome_fail(out, INJECT_LATER, "it is stopped");
    if (syscall(SYS_kcmp, target->witness, status_number(&status, "PPid", 10), KCMP_VM, 0L, 0L) == 0)
        return outcome_fail(out, INJECT_LATER, "it is a child of vfork, and still has its parent's memory");
    return true;
}

/* A survey is made again now and then, for the libraries and stacks that are new. */
static void search_by_survey(struct search *search)
{
    search->is_over = !is_free_to_run(search->target, search->out) ||
                      !confinement_is_same_on_all_threads(search->target, search->out);
    for (uint64_t end_ns = clock_now_ns() + SURVEY_LIFE_NS; !search->is_over && clock_now_ns() < end_ns;) {
        look(search);
        if (!search->is_over)
            nap();
    }
    if (!search->is_over)
        outcome_fail(search->out, INJECT_LATER,
                     search->loader_busy_ns
                         ? "its dynamic loader stayed busy"
                         : "its threads never came to a place where a library can be loaded");
}

void search_and_borrow(struct target *target, const struct errand *errand, struct outcome *out)
{
    struct search search = {
        .target = target,
        .errand = errand,
        .out = out,
        .deadline_ns = clock_now_ns() + errand->injection->patience_ns,
    };
    do {
        if ((search.survey = survey_create(target, errand->path, errand->injection->unwanted_symbol, out))) {
            search_by_survey(&search);
            survey_destroy(search.survey);
        } else {
            nap();
        }
    } while (!search.is_over && out->status == INJECT_LATER && clock_now_ns() < search.deadline_ns);
}
