#include "threads/signal_stack.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/kernel.h"
#include "base/sanitizer.h"

/* A sample needs a few kilobytes. The rest is for those of the host's handlers that ask for a signal stack,
 * and would otherwise have run on the thread's own. So a thread with a small stack gets a small one. */
#define LARGE_BYTES (256 * KIB)
#define SMALL_BYTES (64 * KIB)
/* All of them together, and the part of a limit on address space that they may take. */
#define MOST_BYTES (1024 * MIB)
#define PARTS_OF_LIMIT 128

struct pool signal_stack_pool = {.kind = POOL_STACKS};

static size_t guard_bytes(void)
{
    return (size_t)getpagesize();
}

/* The limit is read again only when the pool is about to grow. */
static uint64_t most_bytes(void)
{
    uint64_t limit_bytes = LOAD_RELAXED(signal_stack_pool.limit_bytes);
    if (!limit_bytes ||
        (!pool_has_free(&signal_stack_pool, LARGE_BYTES) && !pool_has_free(&signal_stack_pool, SMALL_BYTES)))
        limit_bytes = MAX(MIN(kernel_limit(RLIMIT_AS) / PARTS_OF_LIMIT, MOST_BYTES), POOL_FIRST_BYTES);
    STORE_RELAXED(signal_stack_pool.limit_bytes, limit_bytes);
    return limit_bytes;
}

static void allocate(struct host_thread *thread)
{
    bool is_small = most_bytes() < MOST_BYTES || (thread->stack_bytes && thread->stack_bytes <= SMALL_BYTES);
    size_t bytes = MAX(is_small ? SMALL_BYTES : LARGE_BYTES, 2 * guard_bytes());
    char *block = pool_alloc(&signal_stack_pool, bytes);
    thread->signal_stack =
        (stack_t){.ss_sp = block ? block + guard_bytes() : NULL, .ss_size = bytes - guard_bytes()};
}

void signal_stack_free(struct host_thread *thread)
{
    if (thread->signal_stack.ss_sp)
        pool_free(&signal_stack_pool, (char *)thread->signal_stack.ss_sp - guard_bytes(),
                  thread->signal_stack.ss_size + guard_bytes());
}

bool signal_stack_is_missing(const struct host_thread *thread)
{
    return thread->signal_stack.ss_size && !thread->signal_stack.ss_sp;
}

static bool is_agents(const struct host_thread *thread, const stack_t *stack)
{
    return stack->ss_sp && stack->ss_sp == thread->signal_stack.ss_sp;
}

bool signal_stack_offer(struct host_thread *thread, stack_t *stack)
{
    size_t hosts_bytes = stack->ss_flags & SS_DISABLE ? 0 : stack->ss_size;
    /* A sanitizer unmaps whatever signal stack a thread ends with. */
    if (hosts_bytes >= LARGE_BYTES || is_agents(thread, stack) || stack->ss_flags & SS_ONSTACK ||
        sanitizer_is_present())
        return false;
    if (!thread->signal_stack.ss_sp)
        allocate(thread);
    if (!thread->signal_stack.ss_sp || hosts_bytes > thread->signal_stack.ss_size)
        return false;
    thread->hosts_signal_stack = *stack;
    *stack = thread->signal_stack;
    stack->ss_flags = thread->hosts_signal_stack.ss_flags & ~SS_DISABLE;
    return true;
}

void signal_stack_take(struct host_thread *thread, bool has_none)
{
    stack_t stack = {.ss_flags = SS_DISABLE};
    if ((has_none || KERNEL(sigaltstack, NULL, &stack) == 0) && signal_stack_offer(thread, &stack))
        KERNEL(sigaltstack, &stack, NULL);
}

void signal_stack_leave(struct host_thread *thread)
{
    stack_t last = {0};
    if (!thread->signal_stack.ss_sp)
        return;
    if (KERNEL(sigaltstack, &thread->hosts_signal_stack, &last) != 0)
        thread->signal_stack.ss_sp = NULL; /* It stays the thread's, and is never used again. */
    else if (!is_agents(thread, &last))
        KERNEL(sigaltstack, &last, NULL);
}

void signal_stack_hide(const struct host_thread *thread, stack_t *stack)
{
    if (!is_agents(thread, stack))
        return;
    int is_on_it = stack->ss_flags & SS_ONSTACK;
    *stack = thread->hosts_signal_stack;
    stack->ss_flags |= stack->ss_flags & SS_DISABLE ? 0 : is_on_it;
}
