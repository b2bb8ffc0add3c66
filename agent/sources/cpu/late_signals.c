/* By now the handler returns at once, and neither it nor a thread with a signal to take is asleep. So a
 * thread is past it if it sleeps, or has run for a while. */
#include "sources/cpu/late_signals.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "threads/registry.h"

#define ENOUGH_CPU_NS (MILLISECOND_NS / 5)
#define LONGEST_WAIT_NS (2 * SECOND_NS)
/* With no /proc to ask, a thread that does not run for this long is taken to be asleep. */
#define IDLE_NS (20 * MILLISECOND_NS)

struct awaited {
    pid_t tid;
    uint64_t cpu_ns;
};

/* As ps shows it, or 0. */
static int state_of(pid_t tid)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", tid);
    long file = KERNEL(openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    long bytes = KERNEL(read, file, text, sizeof text);
    KERNEL(close, file);
    const char *end_of_name = bytes == sizeof text ? memrchr(text, ')', sizeof text - 2) : NULL;
    return end_of_name ? (unsigned char)end_of_name[2] : 0;
}

static bool is_past_it(struct awaited thread, uint64_t waited_ns)
{
    uint64_t cpu_ns = clock_thread_cpu_ns(thread.tid);
    if (!cpu_ns || cpu_ns >= thread.cpu_ns + ENOUGH_CPU_NS)
        return true;
    int state = state_of(thread.tid);
    return state ? state == 'S' || state == 'Z' : waited_ns > IDLE_NS;
}

/* Returns NULL if there is no memory. */
static struct awaited *list_other_threads(size_t *count)
{
    REGISTRY_LOCKED(section);
    REGISTRY_EACH (thread)
        *count += thread != this_thread.registered;
    struct awaited *list = pool_alloc(&private_pool, *count * sizeof *list), *next = list;
    REGISTRY_EACH (thread)
        if (list && thread != this_thread.registered)
            *next++ = (struct awaited){thread->tid, 0};
    return list;
}

void late_signals_await(void)
{
    size_t count = 0;
    struct awaited *list = list_other_threads(&count);
    if (!list)
        return event_sleep(IDLE_NS);
    gate_settle(false);
    for (size_t i = 0; i < count; i++)
        list[i].cpu_ns = clock_thread_cpu_ns(list[i].tid);
    uint64_t start_ns = clock_now_ns();
    for (size_t i = 0; i < count; i++)
        while (!is_past_it(list[i], clock_now_ns() - start_ns) && clock_now_ns() - start_ns < LONGEST_WAIT_NS)
            event_sleep(ENOUGH_CPU_NS);
    pool_free(&private_pool, list, count * sizeof *list);
}
