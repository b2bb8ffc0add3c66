/* Samples a thread from its first instruction. One that is made some other way is found in /proc. */

#include "interpose/interpose.h"
#include "threads/registry.h"

struct start {
    void *(*routine)(void *);
    void *argument;
};

static NOINLINE struct start join(struct host_thread *spare)
{
    struct start start = {spare->routine, spare->argument};
    size_t stack_bytes = spare->stack_bytes;
    CRITICAL_SECTION(section);
    struct host_thread *thread = registry_join(spare);
    /* The thread's descriptor and storage have taken some of it, so only half is counted on. */
    uintptr_t top = (uintptr_t)pthread_self();
    if (thread)
        thread->sampler.stack = (struct known_stack){.start = top - stack_bytes / 2, .end = top};
    return start;
}

/* Ends in a tail call, and so is on no stack. */
static void *run_new_thread(void *spare)
{
    struct start start = join(spare);
    return start.routine(start.argument);
}

static size_t stack_bytes_of(const pthread_attr_t *attributes)
{
    pthread_attr_t usual;
    size_t bytes = 0;
    pthread_attr_init(&usual);
    pthread_attr_getstacksize(attributes ? attributes : &usual, &bytes);
    pthread_attr_destroy(&usual);
    return bytes;
}

WRAPPER int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*routine)(void *),
                           void *argument)
{
    /* A sanitizer's own start routine must be the first to run. */
    if (!LOAD_ACQUIRE(recording.is_on) || this_thread.is_ignored || sanitizer_is_present())
        return NEXT(pthread_create)(handle, attributes, routine, argument);

    struct critical_section section = critical_section_begin();
    struct host_thread *spare = host_thread_create();
    critical_section_end(&section);
    if (!spare)
        return NEXT(pthread_create)(handle, attributes, routine, argument);

    spare->routine = routine;
    spare->argument = argument;
    spare->stack_bytes = stack_bytes_of(attributes);
    int error = NEXT(pthread_create)(handle, attributes, run_new_thread, spare);
    if (error) {
        CRITICAL_SECTION(undoing);
        host_thread_destroy(spare);
    }
    return error;
}

/* Some libraries make a coroutine by raising one of these signals on its stack. */
static bool may_be_for_a_coroutine(const stack_t *stack)
{
    struct sigaction first = {0}, second = {0};
    return !(stack->ss_flags & SS_DISABLE) && stack->ss_size >= 16 * KIB &&
           sigaction(SIGUSR1, NULL, &first) == 0 && sigaction(SIGUSR2, NULL, &second) == 0 &&
           (first.sa_flags | second.sa_flags) & SA_ONSTACK;
}

/* ThreadSanitizer calls it before it is ready itself. */
UNSANITIZED WRAPPER int sigaltstack(const stack_t *stack, stack_t *old)
{
    struct host_thread *thread = this_thread.registered;
    if (!thread)
        return NEXT(sigaltstack)(stack, old);

    /* No sample may come while a stack that is too small is in place. */
    CRITICAL_SECTION(section);
    int result = NEXT(sigaltstack)(stack, old);
    if (result != 0)
        section.error = errno;
    if (result == 0 && old)
        host_thread_hide_signal_stack(thread, old);
    if (result == 0 && stack && registry_is_this_process() && !may_be_for_a_coroutine(stack))
        host_thread_take_signal_stack(thread);
    return result;
}
