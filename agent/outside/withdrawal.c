#include "outside/withdrawal.h"

#include "base/clock.h"
#include "base/event.h"
#include "record/lease.h"

#define PATIENCE_NS (250 * MILLISECOND_NS)
#define LONGEST_WAIT_NS SECOND_NS
/* Far more than a signal's handler is likely to take, on top of one jump. */
#define ENOUGH_CPU_NS MILLISECOND_NS

struct awaited {
    uint64_t tid, cpu_ns;
};

struct wait {
    struct tasks tasks;
    struct table threads;
    bool is_whole;
};

static void note_thread(void *context, pid_t tid)
{
    struct wait *wait = context;
    struct task_clock clock;
    if (!tasks_read_clock(&wait->tasks, tid, &clock))
        return;
    struct awaited *thread = table_find_or_add(&wait->threads, (uint64_t)tid);
    wait->is_whole &= thread != NULL;
    if (thread)
        thread->cpu_ns = clock.cpu_ns;
}

static bool has_moved_on(const struct tasks *tasks, const struct awaited *thread)
{
    /* It starts with the number of the system call that the thread sleeps in, if it does. */
    char call[8];
    struct task_clock clock;
    return !tasks_read_clock(tasks, (pid_t)thread->tid, &clock) ||
           clock.cpu_ns >= thread->cpu_ns + ENOUGH_CPU_NS ||
           (tasks_read(tasks, (pid_t)thread->tid, "syscall", call, sizeof call) && *call >= '0' &&
            *call <= '9');
}

/* A thread may have lost its processor between a site's short jump and the jump in its pad. */
static bool await_threads(pid_t pid)
{
    struct wait wait = {
        .tasks = {.pid = pid, .folder = -1}, .threads = TABLE_OF(struct awaited), .is_whole = true};
    tasks_open(&wait.tasks);
    tasks_list(&wait.tasks, note_thread, &wait);
    uint64_t deadline_ns = clock_now_ns() + LONGEST_WAIT_NS;
    TABLE_EACH (struct awaited, thread, &wait.threads)
        while (wait.is_whole && !has_moved_on(&wait.tasks, thread) &&
               (wait.is_whole = clock_now_ns() < deadline_ns))
            event_sleep(ENOUGH_CPU_NS);
    bool is_safe = wait.is_whole && wait.threads.count;
    table_deinit(&wait.threads);
    tasks_close(&wait.tasks);
    return is_safe;
}

void withdrawal_make(struct visitor *visitor, pid_t pid)
{
    if (visit_to_ask(visitor, pid, LEASE_END, PATIENCE_NS) && await_threads(pid))
        visit_to_ask(visitor, pid, LEASE_RESTORE, PATIENCE_NS);
}
