#include "threads/host_thread.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sanitizer.h"
#include "base/warning.h"
#include "sources/cpu/cpu_timer.h"

/* A member lies in one mapping, above a guard page and its signal stack. Its first page is charged
 * to the budget here, and the others by the sampler as it comes to them. */
static size_t bytes_below(void)
{
    return (size_t)getpagesize() + SIGNAL_STACK_BYTES;
}

void host_thread_warn_of_memory(void)
{
    warning_post(WARNING_THREADS,
                 "there is no memory to sample some threads, whose CPU time is shown as [unsampled]. "
                 "To sample them, raise EMBERLINE_MEMORY");
}

struct host_thread *host_thread_create(void)
{
    size_t page_bytes = (size_t)getpagesize(), bytes = bytes_below() + sizeof(struct host_thread);
    if (!memory_budget_take(PRIORITY_THREAD, page_bytes, 0)) {
        host_thread_warn_of_memory();
        return NULL;
    }
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (start == MAP_FAILED) {
        memory_budget_give_back(page_bytes);
        return NULL;
    }
    mprotect(start, page_bytes, PROT_NONE);
    struct host_thread *thread = (struct host_thread *)(start + bytes_below());
    STORE_RELAXED(thread->sampler.timer, CPU_TIMER_NONE);
    return thread;
}

void host_thread_destroy(struct host_thread *thread)
{
    if (!thread)
        return;
    struct recorder *recorder = LOAD_ACQUIRE(thread->recorder);
    if (recorder)
        recorder_destroy(recorder);
    memory_budget_give_back((size_t)getpagesize() + sampler_charged_bytes(&thread->sampler));
    munmap((char *)thread - bytes_below(), bytes_below() + sizeof *thread);
}

void host_thread_begin(struct host_thread *thread, pid_t tid, uint64_t cpu_ns)
{
    /* In a child of fork the thread gets another id, and keeps its stack. */
    if (!thread->tid && tid == getpid())
        thread->sampler.stack = known_stack_of_main();
    thread->tid = tid;
    thread->reported_cpu_ns = cpu_ns;
    thread->reported_wall_ns = clock_now_ns();
}

uint64_t host_thread_cpu_ns(const struct host_thread *thread)
{
    uint64_t cpu_ns = LOAD_ACQUIRE(thread->has_exited) ? 0 : clock_thread_cpu_ns(thread->tid);
    return LOAD_ACQUIRE(thread->has_exited) ? thread->last_cpu_ns : cpu_ns;
}

UNSANITIZED static void *signal_stack_of(const struct host_thread *thread)
{
    return (char *)thread - SIGNAL_STACK_BYTES;
}

UNSANITIZED bool host_thread_offer_signal_stack(struct host_thread *thread, stack_t *stack)
{
    bool is_larger = !(stack->ss_flags & SS_DISABLE) && stack->ss_size > SIGNAL_STACK_BYTES;
    /* A sanitizer unmaps whatever signal stack a thread ends with. */
    if (is_larger || stack->ss_sp == signal_stack_of(thread) || stack->ss_flags & SS_ONSTACK ||
        sanitizer_is_present())
        return false;
    thread->hosts_signal_stack = *stack;
    *stack = (stack_t){.ss_sp = signal_stack_of(thread),
                       .ss_flags = stack->ss_flags & ~SS_DISABLE,
                       .ss_size = SIGNAL_STACK_BYTES};
    return true;
}

void host_thread_take_signal_stack(struct host_thread *thread)
{
    stack_t stack = {0};
    if (syscall(SYS_sigaltstack, NULL, &stack) == 0 && host_thread_offer_signal_stack(thread, &stack))
        syscall(SYS_sigaltstack, &stack, NULL);
}

void host_thread_hide_signal_stack(const struct host_thread *thread, stack_t *stack)
{
    if (stack->ss_sp != signal_stack_of(thread))
        return;
    int is_on_it = stack->ss_flags & SS_ONSTACK;
    *stack = thread->hosts_signal_stack;
    stack->ss_flags |= stack->ss_flags & SS_DISABLE ? 0 : is_on_it;
}
