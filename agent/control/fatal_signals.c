#include "control/fatal_signals.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/sanitizer.h"
#include "control/agent_threads.h"
#include "control/confinement.h"
#include "control/shutdown.h"

/* glibc's own, under a name that neither the agent nor a sanitizer wraps. */
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

typedef void handler_function(int number, siginfo_t *info, void *context);

#define BIT(number) ((uint64_t)1 << ((number)-1))
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE))
/* glibc keeps these two, and leaves them out of a full set. */
#define GLIBCS (BIT(__SIGRTMIN) | BIT(__SIGRTMIN + 1))
#define NOT_FATAL                                                                                            \
    (BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH) | BIT(SIGSTOP) | BIT(SIGTSTP) |               \
     BIT(SIGTTIN) | BIT(SIGTTOU))
/* SIGSYS comes from a sandbox, which would kill the handler too. */
#define FATAL (~(NOT_FATAL | GLIBCS | BIT(SIGKILL) | BIT(SIGSYS)))

static struct {
    atomic_bool was_asked; /* by a wrapper */
    bool can_hide;
    _Atomic uint64_t covered; /* signals */
    /* What the host has set, where the kernel has a handler of the agent's instead. */
    struct hosts_action {
        handler_function *_Atomic one_shot;
        _Atomic uint64_t mask;
        atomic_int flags;
    } hosts[NSIG];
} state;

static handler_function on_fatal_signal, on_one_shot_signal;

/* The kernel drops what is sent to a container's first process, unless it has a handler. Only a fault of its
 * own kills it. */
static bool is_first_process(void)
{
    return getpid() == 1;
}

/* A signal that is sent has a code of 0 or less. */
static bool is_fault(int number, const siginfo_t *info)
{
    return BIT(number) & FAULTS && info->si_code > 0;
}

/* If a filter refuses that, the wrong death is better than none. */
static void set_default(int number)
{
    if (__sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL) != 0)
        kill(getpid(), SIGKILL);
}

/* A first process dies by running the same instruction again, unless its address has been mapped since. */
static void make_sure_of_fault(int number, const siginfo_t *info)
{
    uintptr_t page = (uintptr_t)info->si_addr & ~((uintptr_t)getpagesize() - 1);
    if (number == SIGSEGV && info->si_code == SEGV_MAPERR &&
        mincore((void *)page, 1, &(unsigned char){0}) == 0)
        (void)*(volatile char *)UINTPTR_MAX;
}

/* The signal comes again, with the same details, as the handler returns. So a core has the registers and the
 * stack of the place where it first struck. */
static void die_on_return(int number, siginfo_t *info, ucontext_t *context)
{
    set_default(number);
    if (is_first_process()) {
        make_sure_of_fault(number, info);
        return;
    }
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info) != 0)
        kill(getpid(), number);
    /* No other may come first. And if it ended a sigsuspend, the mask that returns would have blocked it. */
    const uint64_t others = ~BIT(number);
    memcpy(&context->uc_sigmask, &others, sizeof others);
}

static void die_now(int number)
{
    const uint64_t only = BIT(number);
    set_default(number);
    syscall(SYS_tgkill, getpid(), gettid(), number);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &only, NULL, sizeof only);
}

/* Code that gets past the wrappers, as a library loaded with RTLD_DEEPBIND does, finds the handler. It may
 * put it back with other flags, which stands for the default. Or its own handler may call it, as it would
 * never have called SIG_DFL: but a fault that nobody deals with must not come for ever. */
static void on_indirect_call(int number)
{
    struct sigaction action;
    bool is_installed = __sigaction(number, NULL, &action) == 0 && action.sa_sigaction == on_fatal_signal;
    if (!is_installed && !(BIT(number) & FAULTS))
        return;
    if (!is_first_process())
        shutdown_before_death();
    die_now(number);
}

/* No handler of the host's runs with glibc's signals blocked. */
static bool has_own_mask(void)
{
    uint64_t blocked = 0;
    return syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked) != 0 ||
           (blocked & GLIBCS) == GLIBCS;
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    KEEP_ERRNO;
    if (!has_own_mask()) {
        on_indirect_call(number);
    } else if (!is_first_process() || is_fault(number, info)) {
        shutdown_before_death();
        die_on_return(number, info, context);
    }
}

/* With SA_RESETHAND the kernel has just gone back to the default, and the host is likely to raise it next. */
static void on_one_shot_signal(int number, siginfo_t *info, void *context)
{
    handler_function *hosts = atomic_load(&state.hosts[number].one_shot);
    fatal_signals_review(number);
    hosts(number, info, context);
}

/* Unless another thread has set an action since `expected` was read. */
static void replace(int number, const struct sigaction *expected, const struct sigaction *action)
{
    struct sigaction old;
    if (__sigaction(number, action, &old) == 0 && old.sa_handler != expected->sa_handler)
        __sigaction(number, &old, NULL);
}

static void stand_in_for_default(int number, const struct sigaction *found)
{
    uint64_t mask;
    memcpy(&mask, &found->sa_mask, sizeof mask);
    STORE_RELAXED(state.hosts[number].mask, mask);
    STORE_RELAXED(state.hosts[number].flags, found->sa_flags);

    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    mask = ~BIT(SIGSYS);
    memcpy(&action.sa_mask, &mask, sizeof mask);
    replace(number, found, &action);
}

static void stand_before_one_shot(int number, const struct sigaction *found)
{
    atomic_store(&state.hosts[number].one_shot, found->sa_sigaction);
    struct sigaction action = *found;
    action.sa_sigaction = on_one_shot_signal;
    replace(number, found, &action);
}

static void cover(int number)
{
    struct sigaction found;
    if (__sigaction(number, NULL, &found) != 0 || found.sa_handler == SIG_IGN ||
        found.sa_sigaction == on_one_shot_signal)
        return;
    if (found.sa_handler == SIG_DFL)
        stand_in_for_default(number, &found);
    else if ((unsigned)found.sa_flags & SA_RESETHAND)
        stand_before_one_shot(number, &found);
}

static void uncover(int number)
{
    struct sigaction found;
    if (__sigaction(number, NULL, &found) != 0)
        return;
    struct sigaction hosts = found;
    fatal_signals_hide(number, &hosts);
    if (hosts.sa_handler != found.sa_handler)
        replace(number, &found, &hosts);
}

static void cover_only(uint64_t wanted)
{
    uint64_t changed = atomic_exchange(&state.covered, wanted) ^ wanted;
    for (int number = 1; number < NSIG; number++)
        if (changed & BIT(number))
            (wanted & BIT(number) ? cover : uncover)(number);
}

void fatal_signals_init(void)
{
    /* ThreadSanitizer holds signals back until it is safe for a handler to call into it, as ours would. */
    void *program = sanitizer_checks_races() ? NULL : dlopen(NULL, RTLD_LAZY);
    __typeof__(sigaction) *hosts_sigaction = program ? dlsym(program, "sigaction") : NULL;
    STORE_RELAXED(state.was_asked, false);
    state.can_hide = hosts_sigaction && hosts_sigaction(SIGTERM, NULL, &(struct sigaction){0}) == 0 &&
                     LOAD_RELAXED(state.was_asked);
}

void fatal_signals_install(void)
{
    if (state.can_hide && confinement_allows(USE_FATAL_SIGNALS))
        cover_only(is_first_process() ? FAULTS : FATAL);
}

void fatal_signals_remove(void)
{
    cover_only(0);
}

void fatal_signals_hide(int number, struct sigaction *action)
{
    if (!LOAD_RELAXED(state.was_asked))
        STORE_RELAXED(state.was_asked, true);
    if (action->sa_sigaction == on_one_shot_signal) {
        action->sa_sigaction = atomic_load(&state.hosts[number].one_shot);
    } else if (action->sa_sigaction == on_fatal_signal) {
        uint64_t mask = LOAD_RELAXED(state.hosts[number].mask);
        memcpy(&action->sa_mask, &mask, sizeof mask);
        action->sa_flags = LOAD_RELAXED(state.hosts[number].flags);
        action->sa_handler = SIG_DFL;
    }
}

void fatal_signals_review(int number)
{
    if (number < 1 || number >= NSIG || !(LOAD_RELAXED(state.covered) & BIT(number)))
        return;
    /* A child of vfork has actions of its own, but its parent's memory. */
    KEEP_ERRNO;
    if (agent_threads_are_running() && !shutdown_is_dying())
        cover(number);
}
