/* Samples a thread from its first instruction. One that is made some other way is found in /proc. */

#include "base/clock.h"
#include "base/sanitizer.h"
#include "control/recording.h"
#include "control/sources.h"
#include "control/takeover.h"
#include "interpose/interpose.h"
#include "threads/brief_threads.h"
#include "threads/signal_stack.h"

struct start {
    void *(*routine)(void *);
    void *argument;
};

static NOINLINE struct start join(struct host_thread *spare)
{
    struct start start = {spare->routine, spare->argument};
    /* The thread's descriptor and storage have taken some of it, so only half is counted on. */
    uintptr_t top = (uintptr_t)pthread_self();
    spare->sampler.stack = (struct known_stack){.start = top - spare->stack_bytes / 2, .end = top};
    CRITICAL_SECTION(section);
    registry_join(spare);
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

/* Returns whether the new thread is to be recorded. */
static bool before_creation(void)
{
    if (!LOAD_ACQUIRE(recording.is_on) || this_thread.is_ignored || !recording_open())
        return false;
    takeover_at_safe_point();
    return true;
}

static void after_creation(void)
{
    if (shared_now())
        SOURCES_CALL(after_thread_creation);
}

/* For a thread that cannot join by itself. Its handle is good only if nothing can have freed it. */
static void adopt(pthread_t handle, const pthread_attr_t *attributes)
{
    int state = PTHREAD_CREATE_JOINABLE;
    clockid_t clock;
    if (attributes)
        pthread_attr_getdetachstate(attributes, &state);
    if (state != PTHREAD_CREATE_JOINABLE || pthread_getcpuclockid(handle, &clock) != 0)
        return;
    REGISTRY_LOCKED(section);
    registry_adopt(clock_thread_id(clock));
}

WRAPPER int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*routine)(void *),
                           void *argument)
{
    /* A sanitizer's own start routine must be the first to run. */
    bool is_recorded = before_creation();
    struct host_thread *spare = is_recorded && !sanitizer_is_present() ? host_thread_create() : NULL;
    if (spare) {
        spare->routine = routine;
        spare->argument = argument;
        spare->stands_for = brief_threads_draw((uintptr_t)routine);
        spare->stack_bytes = stack_bytes_of(attributes);
    }
    int error =
        NEXT(pthread_create)(handle, attributes, spare ? run_new_thread : routine, spare ? spare : argument);
    after_creation();
    if (error)
        host_thread_destroy(spare);
    else if (is_recorded && sanitizer_is_present())
        adopt(*handle, attributes);
    return error;
}

/* It does not call the wrapper above. */
WRAPPER int thrd_create(thrd_t *handle, thrd_start_t routine, void *argument)
{
    bool is_recorded = before_creation();
    int result = NEXT(thrd_create)(handle, routine, argument);
    after_creation();
    if (is_recorded && result == thrd_success)
        adopt(*handle, NULL);
    return result;
}

/* Some libraries make a coroutine by raising one of these signals on its stack. */
static bool may_be_for_a_coroutine(const stack_t *stack)
{
    struct sigaction first = {0}, second = {0};
    GATE_PASS(pass);
    return !(stack->ss_flags & SS_DISABLE) && stack->ss_size >= 16 * KIB &&
           gate_allows(pass, SYS_rt_sigaction) && sigaction(SIGUSR1, NULL, &first) == 0 &&
           sigaction(SIGUSR2, NULL, &second) == 0 && (first.sa_flags | second.sa_flags) & SA_ONSTACK;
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
        signal_stack_hide(thread, old);
    if (result == 0 && stack && this_process_is_current() && !may_be_for_a_coroutine(stack))
        signal_stack_take(thread, false);
    return result;
}
