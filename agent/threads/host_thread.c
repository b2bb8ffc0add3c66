#include "threads/host_thread.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/warning.h"

/* A host_thread shares one mapping with a guard page and its signal stack, which are below it. Its first page
 * is charged to the memory budget here, and the others by the sampler as it comes to use them. */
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
    return (struct host_thread *)(start + bytes_below());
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
    thread->named_at_cpu_ns = 0;
    *thread->name = '\0';
    thread->reported_cpu_ns = cpu_ns;
    thread->reported_wall_ns = clock_now_ns();
}

uint64_t host_thread_cpu_ns(const struct host_thread *thread)
{
    uint64_t cpu_ns = LOAD_ACQUIRE(thread->has_exited) ? 0 : clock_thread_cpu_ns(thread->tid);
    return LOAD_ACQUIRE(thread->has_exited) ? thread->last_cpu_ns : cpu_ns;
}

/* A thread is nearly always named by itself, or as it starts. */
void host_thread_read_name(struct host_thread *thread, bool is_idle, char name[THREAD_NAME_BYTES])
{
    uint64_t cpu_ns = host_thread_cpu_ns(thread);
    *name = '\0';
    if (!LOAD_ACQUIRE(thread->has_exited) && thread->named_at_cpu_ns != cpu_ns)
        tasks_read_name(thread->tid, name);
    if (*name) {
        memcpy(thread->name, name, THREAD_NAME_BYTES);
        thread->named_at_cpu_ns = is_idle ? cpu_ns : 0;
    }
    memcpy(name, LOAD_ACQUIRE(thread->has_exited) ? thread->last_name : thread->name, THREAD_NAME_BYTES);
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
