#include "sources/cpu/timer_signal.h"

#include <sys/single_threaded.h>

#include "base/kernel.h"
#include "record/this_process.h"

/* rt_sigaction's argument, on x86-64 and aarch64. */
struct kernel_sigaction {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

#ifdef __x86_64__
#define RESTORER_FLAG 0x04000000
/* With no unwind rules, debuggers and libgcc know a signal frame by these very instructions. They look for
 * rules at the byte before. */
__asm__(".pushsection .text\n"
        "    nop\n"
        "return_from_signal:\n"
        "    movq $15, %rax\n"
        "    syscall\n"
        ".popsection");
void return_from_signal(void) __attribute__((visibility("hidden")));
#define RESTORER return_from_signal
#else /* The kernel has its own. */
#define RESTORER_FLAG 0
#define RESTORER NULL
#endif

static enum {
    NOT_INSTALLED,
    INSTALLED_BEFORE_THREADS,
    INSTALLED_FOR_GOOD,
} _Atomic state;

static void (*_Atomic timer_handler)(const siginfo_t *, ucontext_t *);
static void (*_Atomic glibc_handler)(int, siginfo_t *, void *);

static atomic_uint handlers_running;

/* A process that has been attached to may have a second recorder, whose handler was here before ours. */
static bool is_from_our_timer(const siginfo_t *info)
{
    const void *thread = info->si_value.sival_ptr;
    return info->si_code == SI_TIMER && (!thread || pool_contains(&private_pool, thread));
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (is_from_our_timer(info)) {
        atomic_fetch_add(&handlers_running, 1);
        LOAD_RELAXED(timer_handler)(info, context);
        atomic_fetch_sub(&handlers_running, 1);
    } else if (LOAD_RELAXED(glibc_handler)) {
        LOAD_RELAXED(glibc_handler)(number, info, context);
    }
}

unsigned timer_signal_handlers_running(void)
{
    return atomic_load(&handlers_running);
}

bool timer_signal_handle(void (*on_timer)(const siginfo_t *info, ucontext_t *context))
{
    bool is_alone = __libc_single_threaded;
    if (LOAD_ACQUIRE(state) >= (is_alone ? INSTALLED_BEFORE_THREADS : INSTALLED_FOR_GOOD))
        return true;

    struct kernel_sigaction old = {0}, action = {
                                           .handler = on_signal,
                                           .flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK | RESTORER_FLAG,
                                           .restorer = RESTORER,
                                           .mask = ~((uint64_t)1 << (SIGSYS - 1)),
                                       };
    if (KERNEL(rt_sigaction, TIMER_SIGNAL, NULL, &old, sizeof old.mask) != 0)
        return false;
    if (old.flags & SA_SIGINFO && old.handler != on_signal)
        atomic_store(&glibc_handler, old.handler);
    atomic_store(&timer_handler, on_timer);
    if (KERNEL(rt_sigaction, TIMER_SIGNAL, &action, NULL, sizeof action.mask) != 0)
        return false;
    STORE_RELEASE(state, is_alone ? INSTALLED_BEFORE_THREADS : INSTALLED_FOR_GOOD);
    return true;
}

void timer_signal_leave_parent(void)
{
    if (LOAD_RELAXED(handlers_running))
        STORE_RELAXED(handlers_running, 0);
    if (LOAD_RELAXED(state) == INSTALLED_FOR_GOOD && __libc_single_threaded)
        STORE_RELAXED(state, INSTALLED_BEFORE_THREADS);
}
